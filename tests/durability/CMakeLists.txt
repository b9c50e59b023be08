foreach(preloaded disk_faults dying_parent failing_calls large_pages)
  add_library(${preloaded} MODULE ${preloaded}.c)
  target_link_libraries(${preloaded} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${preloaded} PROPERTIES C_VISIBILITY_PRESET default PREFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endforeach()

# A sanitizer allocates while it starts, before code that it has instrumented can run. It knows
# the loader's allocations by their caller, so ours must pass them on by a tail call.
target_compile_options(failing_calls PRIVATE -fno-sanitize=all -O2)
