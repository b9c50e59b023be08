foreach(preloaded disk_faults large_pages)
  add_library(${preloaded} MODULE ${preloaded}.c)
  target_link_libraries(${preloaded} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${preloaded} PROPERTIES C_VISIBILITY_PRESET default PREFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endforeach()
