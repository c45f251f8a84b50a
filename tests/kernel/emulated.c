/* Instruction sets that can be checked on processors that lack them. */
#include "base/cpu.h"
#include "check.h"

extern const sk_kernels emulated_avxvnni, emulated_avx512, emulated_avx512bf16;

const sk_isa emulated_isas[] = {
#ifdef __x86_64__
    {&emulated_avxvnni, .needs = SK_CPU_AVX2},
    {&emulated_avx512, .needs = SK_CPU_AVX2},
    {&emulated_avx512bf16, .needs = SK_CPU_AVX2},
#endif
    {0},
};
