#include "base/cpu.h"
#include "kernel/kernel.h"

const sk_isa sk_isas[] = {
    {&sk_kernels_ref, 0, .proven = true},
#if defined(__x86_64__)
    {&sk_kernels_avx2, SK_CPU_AVX2, .proven = true},
    {&sk_kernels_avx512bw, SK_CPU_AVX2 | SK_CPU_AVX512_BW, .proven = true},
    {&sk_kernels_avxvnni, SK_CPU_AVX2 | SK_CPU_AVX_VNNI, .proven = true},
    {&sk_kernels_avx512, SK_CPU_AVX2 | SK_CPU_AVX512, .proven = true},
    {&sk_kernels_avx512bf16, SK_CPU_AVX2 | SK_CPU_AVX512 | SK_CPU_AVX512_BF16, .proven = true},
#elif defined(__aarch64__)
    {&sk_kernels_neon, .needs = SK_CPU_DOTPROD},
    {&sk_kernels_i8mm, .needs = SK_CPU_DOTPROD | SK_CPU_I8MM},
#endif
    {0},
};

_Static_assert(sizeof sk_isas <= (SK_MAX_ISAS + 1) * sizeof *sk_isas, "SK_MAX_ISAS is too low");
