/* The AVX-512 kernels' own source. */
#include "emulated.h"

#include "kernel/x86/avx512.c" /* NOLINT(bugprone-suspicious-include) */
