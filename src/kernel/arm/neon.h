/* The operations of Arm's 128-bit vectors. A tile is a whole panel by 4 tokens. */
#ifndef SK_KERNEL_ARM_NEON_H
#define SK_KERNEL_ARM_NEON_H

#include <arm_neon.h>

#define VECTOR_BYTES 16
#include "kernel/vector/types.h"

enum { TILE_VECTORS = 4, TILE_TOKENS = 4, GEMM_SUMS = 24 };
enum { TRANSPOSE_ROWS = 4, TRANSPOSE_COLUMNS = 16 };

/* i8mm.c: the one kernel in which that set differs from neon. */
void sk_i8mm_matmul(const sk_matmul *product);

INLINE floats fused(floats a, floats b, floats c) {
    return vfmaq_f32(c, a, b);
}

/* fmax and fmin treat NaN otherwise. */
INLINE floats larger(floats a, floats b) {
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

INLINE floats smaller(floats a, floats b) {
    return vbslq_f32(vcltq_f32(a, b), a, b);
}

INLINE floats swap_lanes(floats x, int distance) {
    return distance == 1 ? vrev64q_f32(x) : vextq_f32(x, x, 2);
}

INLINE uint16x4_t load_halves(const void *address) {
    return vreinterpret_u16_u8(vld1_u8(address));
}

INLINE floats load_f16(const void *address) {
    return vcvt_f32_f16(vreinterpret_f16_u16(load_halves(address)));
}

INLINE floats load_bf16(const void *address) {
    return (floats)vshll_n_u16(load_halves(address), 16);
}

INLINE words load_i8(const void *address) {
    int8x8_t bytes = vreinterpret_s8_u32(vdup_n_u32(*(const unaligned_word *)address));
    return (words)vmovl_s16(vget_low_s16(vmovl_s8(bytes)));
}

INLINE words look_up(const uint8_t table[16], words x) {
    return (words)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)x);
}

INLINE words hold(words x) {
    __asm__ volatile("" : "+w"(x));
    return x;
}

INLINE void store_f16(void *address, floats x) {
    vst1_u8(address, vreinterpret_u8_f16(vcvt_f16_f32(x)));
}

INLINE void store_codes(int8_t *out, const words x[4]) {
    vst1q_s8(out, vuzp1q_s8((int8x16_t)vuzp1q_s16((int16x8_t)x[0], (int16x8_t)x[1]),
                            (int8x16_t)vuzp1q_s16((int16x8_t)x[2], (int16x8_t)x[3])));
}

/* The lower halves of two vectors, or their upper halves. */
INLINE words join_halves(words a, words b, bool upper) {
    return (words)(upper ? vzip2q_u64((uint64x2_t)a, (uint64x2_t)b)
                         : vzip1q_u64((uint64x2_t)a, (uint64x2_t)b));
}

/* The lanes of those halves, alternating. */
INLINE words interleave(words a, words b, bool upper) {
    return upper ? vzip2q_u32(a, b) : vzip1q_u32(a, b);
}

/* out[column][SK_STRIP_ROWS] = rows[row][column], for one tile. */
INLINE void transpose_tile(const char *rows, size_t row_bytes, const sk_type type, float *out) {
    for (size_t column = 0; column < TRANSPOSE_COLUMNS; column += LANES) {
        words x[4];
        SK_UNROLL
        for (size_t r = 0; r < 4; r++) {
            const char *address = rows + r * row_bytes + column * sk_type_size(type);
            x[r] = (words)(type == SK_TYPE_F32   ? load(address)
                           : type == SK_TYPE_F16 ? load_f16(address)
                                                 : load_bf16(address));
        }
        SK_UNROLL
        for (size_t i = 0; i < 4; i++)
            store_words(
                out + (column + i) * SK_STRIP_ROWS,
                join_halves(interleave(x[0], x[1], i / 2), interleave(x[2], x[3], i / 2), i % 2));
    }
}

/* The multiplies are signed on both sides. Codes of up to 6 bits are positive bytes, and their sums
 * start at minus the zero code times the input's; 8-bit codes and a codebook's levels go signed. */
enum { CODEBOOK_ZERO = 0 };

#include "kernel/vector/wide_runs.h"

INLINE bool has_signed_codes(const sk_encoding *layout) {
    return layout->bits == 8 || layout->has_codebook;
}

INLINE void set_starts(sk_input_block *block, const sk_encoding *layout, const int group,
                       int32_t quarters[4]) {
    int32x4_t parts[4] = {0};
    SK_UNROLL
    for (int i = 0; i < group / 16; i++)
        parts[i] = vdotq_s32(parts[i], vld1q_s8(block->codes + i * 16), vdupq_n_s8(1));
    int32x4_t sums = vpaddq_s32(vpaddq_s32(parts[0], parts[1]), vpaddq_s32(parts[2], parts[3]));
    vst1q_s32(quarters, sums);
    for (int slices = run_slices(layout); slices > 4; slices /= 2)
        sums = vpaddq_s32(sums, sums);
    vst1q_s32(block->starts, sums * (has_signed_codes(layout) ? 0 : -sk_zero_code(layout->bits)));
}

INLINE int8x16_t signed_codes(words codes, const sk_encoding *layout) {
    return (int8x16_t)(layout->bits == 8 ? codes ^ 0x80808080 : codes);
}

#endif
