/* Instruction sets that can be checked on processors that lack them. */
#include "base/cpu.h"
#include "check.h"

extern const sk_kernels emulated_avx512;

const sk_isa emulated_isas[] = {
#ifdef __x86_64__
    {&emulated_avx512, SK_CPU_AVX2},
#endif
    {0},
};
