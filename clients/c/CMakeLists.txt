td_room(client src td_protocol ${CMAKE_DL_LIBS})
target_include_directories(td_client PUBLIC include)
