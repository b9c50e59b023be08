cmake_minimum_required(VERSION 3.22)
project(consumer C CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(tensord 1.0 REQUIRED)

add_executable(write write.c)
target_link_libraries(write PRIVATE tensord::client)

add_executable(read read.cpp)
target_link_libraries(read PRIVATE tensord::client)

add_executable(core core.c)
target_link_libraries(core PRIVATE tensord::core)
