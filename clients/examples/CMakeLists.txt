add_executable(example_sensor sensor.c)
target_link_libraries(example_sensor tensord-client)

add_executable(example_fit_line fit_line.cpp)
target_link_libraries(example_fit_line tensord-cpp Threads::Threads)
