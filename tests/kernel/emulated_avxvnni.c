/* The AVX-VNNI kernels' own source, on SIMDe's version of their one new instruction. */
#include "emulated.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-suspicious-include) */
#undef _mm256_dpbusd_avx_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32

#include "kernel/x86/avxvnni.c"
/* NOLINTEND(bugprone-reserved-identifier,bugprone-suspicious-include) */
