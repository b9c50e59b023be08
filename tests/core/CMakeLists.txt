# Links no room, so it can use only what the shared library exports.
add_executable(core_library test_core.c)
target_link_libraries(core_library tensord-core PkgConfig::CHECK Threads::Threads ${CMAKE_DL_LIBS})
add_test(NAME core_library COMMAND core_library)
