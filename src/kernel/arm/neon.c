/* NEON with the dot product instructions. */
#include "kernel/arm/neon.h"

#define OWN_RUN "kernel/arm/sdot_run.h"
#include "kernel/vector/kernels.h"

const sk_kernels sk_kernels_neon = VECTOR_KERNELS("neon");
const sk_kernels sk_kernels_i8mm = KERNEL_TABLE("i8mm", sk_i8mm_matmul, arrange, float_matmul);
