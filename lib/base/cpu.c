#include "base/cpu.h"

#include <stdlib.h>
#include <string.h>

bool td_cpu_avx2;

#ifdef TD_HAS_AVX2_KERNELS
#include <cpuid.h>

__attribute__((constructor)) static void choose_kernels(void)
{
    const char *choice = getenv("TENSORD_KERNELS");
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    __builtin_cpu_init();
    td_cpu_avx2 = !(choice && strcmp(choice, "portable") == 0) && __builtin_cpu_supports("avx2") &&
                  __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}
#endif
