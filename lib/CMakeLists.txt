td_room(base base dep::xxhash Threads::Threads m)
target_include_directories(td_base PUBLIC include)
td_room(tensor tensor td_base dep::dlpack)
td_room(query query td_tensor)
td_room(disk disk td_query dep::zstd)
td_room(store store td_disk)
td_room(journal journal td_store)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(disk/checksum_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
endif()

td_room(core core td_store)
add_library(tensord-core SHARED $<TARGET_OBJECTS:td_core> $<TARGET_OBJECTS:td_tensor>)
target_link_libraries(tensord-core PRIVATE td_store)
target_include_directories(tensord-core INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(tensord-core PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LINKER_LANGUAGE C
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
