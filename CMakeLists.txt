cmake_minimum_required(VERSION 3.22)
project(tensord VERSION 1.1.0 LANGUAGES C CXX
        DESCRIPTION "Named, growable tensor buffers shared between processes")

option(TENSORD_TESTS "Build the tests, examples and benchmarks" OFF)
option(TENSORD_WERROR "Treat warnings as errors" OFF)
option(TENSORD_FUZZ "Build for libFuzzer, with clang" OFF)
option(TENSORD_STATIC_DEPENDENCIES "Link libuv, msgpack-c, json-c and zstd statically" OFF)
set(TENSORD_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Rooms.cmake)

add_subdirectory(lib)
add_subdirectory(protocol)
add_subdirectory(daemon)
add_subdirectory(clients)
add_subdirectory(systemd)
include(cmake/Install.cmake)

if(TENSORD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
