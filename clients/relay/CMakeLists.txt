td_room(relay . td_client dep::xxhash)
