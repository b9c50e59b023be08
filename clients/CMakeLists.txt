add_subdirectory(c)
add_subdirectory(cpp)
add_subdirectory(python)
add_subdirectory(cli)
add_subdirectory(bridge)

if(TENSORD_TESTS)
  add_subdirectory(examples)
endif()
