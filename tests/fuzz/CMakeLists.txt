add_library(fuzz_harness STATIC harness.c)
target_link_libraries(fuzz_harness PUBLIC td_daemon)

add_custom_target(fuzzers)
foreach(name wire ring journal)
  if(TENSORD_FUZZ)
    add_executable(fuzz_${name} ${name}.c)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
  else()
    add_library(fuzz_${name} OBJECT ${name}.c) # so that the compiler and the linters still see it
  endif()
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness)
endforeach()
