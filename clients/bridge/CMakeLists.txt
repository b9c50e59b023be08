# Optional, and left out of the wheel, because libnats brings OpenSSL with it.
find_path(nats_INCLUDE_DIR nats/nats.h)
find_library(nats_LIBRARY nats)
if(SKBUILD OR NOT nats_INCLUDE_DIR OR NOT nats_LIBRARY)
  message(STATUS "Leaving out tensord-bridge, which needs libnats-dev")
  return()
endif()

td_room(bridge . td_relay ${nats_LIBRARY})
target_include_directories(td_bridge SYSTEM PUBLIC ${nats_INCLUDE_DIR})

add_executable(tensord-bridge main.c)
target_link_libraries(tensord-bridge PRIVATE td_bridge)
