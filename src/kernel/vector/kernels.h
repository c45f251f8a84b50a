/* Every vector kernel, for one instruction set. Before this its file defines:
 *
 *   TILE_VECTORS, TILE_TOKENS  the rows, in vectors, and the tokens of a matrix tile
 *   STRIP_BYTES, FETCHING_TILES  optional: see matmul.h
 *   GEMM_SUMS                  how many vectors a float tile may accumulate
 *   fused(a, b, c)             a x b + c, rounded once
 *   larger(a, b), smaller      b where either is NaN
 *   swap_lanes(x, distance)    lane i takes lane i ^ distance
 *   load_f16, load_bf16, load_i8, store_f16
 *   store_codes(out, x[4])     the low bytes of four vectors' lanes, which are within +-127
 *   look_up(table[16], x)      each byte of x picks one of the table's
 *   hold(x)                    x, which the compiler must keep in a register
 *   transpose_tile(...)        a tile of a float matrix, from rows to columns
 *
 * and its integer dot product. A group's slices are summed in one or more runs:
 *
 *   CODEBOOK_ZERO              what is added to a codebook's levels to make them codes
 *   nibble_passes(layout)      2 if a code is too wide and goes a nibble at a time, else 1
 *   run_slices(layout)         the slices that a sum takes before it is widened; within a subgroup
 *   set_starts(block, ...)     fills the block's starts, and the sums of its codes by sixteens
 *   dot(sums, codes, input)    adds four products to each lane of a tile's vectors; or see
 *                              OWN_RUN in tile.h
 *   CAN_JOIN_RUNS(...)         optional: whether these inputs let a group's two runs be one, which
 *                              then begins at starts[JOINED_START]
 *   run_weights(subscales)     a subgroup's scales, as close_run takes them
 *   close_run(...)             a run's part of the group's 32-bit total
 *   first_total(block, layout) where that total starts */
#ifndef SK_KERNEL_VECTOR_KERNELS_H
#define SK_KERNEL_VECTOR_KERNELS_H

#include "kernel/vector/delta_rule.h"
#include "kernel/vector/elementwise.h"
#include "kernel/vector/float_matmul.h"
#include "kernel/vector/gemm.h"
#include "kernel/vector/matmul.h"
#include "kernel/vector/quantize.h"
#include "kernel/vector/widen.h"

#define VECTOR_KERNELS(isa_name) KERNEL_TABLE(isa_name, matmul, arrange, float_matmul)

/* For a set that extends this one with a better product, and shares the rest of its code. */
#define KERNEL_TABLE(isa_name, its_matmul, its_arrange, its_float_matmul, ...)                     \
    {                                                                                              \
        .name = (isa_name), .token_tile = TILE_TOKENS, .quantize = quantize,                       \
        .matmul = (its_matmul), .arrange = (its_arrange), .float_matmul = (its_float_matmul),      \
        .widen = widen, .gemm = gemm, .delta_rule = delta_rule, .convolve = convolve,              \
        .sum_products = sum_products, .sum_squares = sum_squares, .multiply = multiply,            \
        .blend = blend, .swiglu = swiglu, .geglu = geglu, .sigmoid_gate = sigmoid_gate,            \
        .soft_cap = soft_cap, .to_f16 = to_f16, .to_i8 = to_i8, .exponentiate = exponentiate,      \
        __VA_ARGS__                                                                                \
    }

#endif
