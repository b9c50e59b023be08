# The C side of the benchmarks. A program whose peer's library is missing is left out.
add_library(bench_support STATIC native/support.c)
add_custom_target(benchmarks)

function(td_benchmark name)
  add_executable(bench_${name} native/${name}.c)
  target_link_libraries(bench_${name} bench_support ${ARGN})
  add_dependencies(benchmarks bench_${name})
endfunction()

td_benchmark(floor)
td_benchmark(pipeline)
td_benchmark(tensord tensord-client)

pkg_check_modules(HIREDIS QUIET IMPORTED_TARGET hiredis)
if(HIREDIS_FOUND)
  td_benchmark(valkey PkgConfig::HIREDIS)
endif()

pkg_check_modules(LIBNATS QUIET IMPORTED_TARGET libnats)
if(LIBNATS_FOUND)
  td_benchmark(jetstream PkgConfig::LIBNATS)
endif()
