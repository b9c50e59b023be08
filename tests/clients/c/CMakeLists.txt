# Check programs that test_c.py runs against daemons of several kinds.
add_library(client_test_support STATIC support.c)
target_link_libraries(client_test_support PUBLIC td_client test_support)

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} check_*.c)
foreach(program ${programs})
  string(REGEX REPLACE "^check_(.*)\\.c$" "client_\\1" name ${program})
  add_executable(${name} ${program})
  target_link_libraries(${name} client_test_support)
endforeach()

add_executable(client_probe probe.c)
target_link_libraries(client_probe tensord-client)
