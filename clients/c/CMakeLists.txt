td_room(client src td_protocol ${CMAKE_DL_LIBS})
target_include_directories(td_client PUBLIC include)

# The rooms hide all but TD_API, and the linker drops whatever that does not reach.
add_library(tensord-client SHARED $<TARGET_OBJECTS:td_client> $<TARGET_OBJECTS:td_tensor>)
target_link_libraries(tensord-client PRIVATE td_protocol ${CMAKE_DL_LIBS})
target_include_directories(tensord-client INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# It stays loaded, since its threads and its handler for exit outlast a dlclose.
target_link_options(tensord-client PRIVATE -Wl,-z,nodelete
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(tensord-client PROPERTIES
  OUTPUT_NAME tensord
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LINKER_LANGUAGE C
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
