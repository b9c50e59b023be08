add_library(disk_faults MODULE disk_faults.c)
target_link_libraries(disk_faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(disk_faults PROPERTIES C_VISIBILITY_PRESET default PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
