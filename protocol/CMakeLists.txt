td_room(protocol . td_tensor dep::msgpack)
