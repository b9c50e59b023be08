td_room(daemon . td_protocol td_store td_journal dep::uv)

add_executable(tensord-daemon main.c)
target_link_libraries(tensord-daemon td_daemon)
set_target_properties(tensord-daemon PROPERTIES OUTPUT_NAME tensord)
