#ifndef TD_BASE_CPU_H
#define TD_BASE_CPU_H

#include <stdbool.h>

#if defined(__x86_64__)
#define TD_HAS_AVX2_KERNELS 1
#define TD_AVX2 __attribute__((target("avx2,f16c")))
#endif

/* Whether kernels marked TD_AVX2 run. Set at start-up, from the CPU, unless the environment has
 * TENSORD_KERNELS=portable. Tests clear it to compare the two sets. */
extern bool td_cpu_avx2;

#endif
