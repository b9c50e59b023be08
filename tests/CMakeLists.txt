add_subdirectory(unit)
add_subdirectory(durability)
add_subdirectory(core)
