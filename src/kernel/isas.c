#include "base/cpu.h"
#include "kernel/kernel.h"

const sk_isa sk_isas[] = {
    {&sk_kernels_ref, 0},
#ifdef __x86_64__
    {&sk_kernels_avx2, SK_CPU_AVX2},
    {&sk_kernels_avx512, SK_CPU_AVX2 | SK_CPU_AVX512},
#endif
    {0},
};
