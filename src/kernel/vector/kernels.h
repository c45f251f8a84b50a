/* Every vector kernel, for one instruction set. Before this its file defines:
 *
 *   TILE_TOKENS, GEMM_SUMS     tokens in a matrix tile; vectors that a float tile may accumulate
 *   fused(a, b, c)             a x b + c, rounded once
 *   larger(a, b), smaller      b where either is NaN
 *   swap_lanes(x, distance)    lane i takes lane i ^ distance
 *   load_f16, load_bf16, store_f16
 *   store_codes(out, x[4])     the low bytes of four vectors' lanes, which are within +-127
 *   transpose_tile(...)        8 rows of a float matrix to columns
 *
 * and its integer dot product. A group's slices are summed in one or more runs:
 *
 *   nibble_passes(bits)        2 if a code is too wide and goes a nibble at a time, else 1
 *   run_slices(bits, group)    the most slices that a sum can take before it must be widened
 *   set_starts(block, ...)     fills the block's starts, and returns the sum of its codes
 *   dot(sum, codes, input)     adds four products to each lane
 *   close_run(...)             adds a run's sum to the group's 32-bit total */
#ifndef SK_KERNEL_VECTOR_KERNELS_H
#define SK_KERNEL_VECTOR_KERNELS_H

#include "kernel/vector/elementwise.h"
#include "kernel/vector/gemm.h"
#include "kernel/vector/matmul.h"
#include "kernel/vector/quantize.h"
#include "kernel/vector/widen.h"

#define VECTOR_KERNELS(isa_name)                                                                   \
    {                                                                                              \
        .name = (isa_name), .token_tile = TILE_TOKENS, .quantize = quantize, .matmul = matmul,     \
        .widen = widen, .gemm = gemm, .sum_squares = sum_squares, .multiply = multiply,            \
        .blend = blend, .swiglu = swiglu, .to_f16 = to_f16, .exponentiate = exponentiate,          \
    }

#endif
