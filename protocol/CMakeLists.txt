td_room(protocol . td_tensor dep::msgpack dep::openssl ${CMAKE_DL_LIBS})
