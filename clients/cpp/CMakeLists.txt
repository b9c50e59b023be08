add_library(tensord-cpp INTERFACE)
target_include_directories(tensord-cpp INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(tensord-cpp INTERFACE tensord-client)
target_compile_features(tensord-cpp INTERFACE cxx_std_17)
