add_executable(client_cpp check_cpp.cpp)
target_link_libraries(client_cpp tensord-cpp PkgConfig::CHECK)
