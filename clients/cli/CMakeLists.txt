td_room(cli . td_relay dep::json)

add_executable(tensorctl main.c)
target_link_libraries(tensorctl PRIVATE td_cli)
