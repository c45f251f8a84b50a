/* What the x86 instruction sets share, in 256-bit registers. */
#ifndef SK_KERNEL_X86_COMMON_H
#define SK_KERNEL_X86_COMMON_H

#include <immintrin.h>

#include "kernel/vector/types.h"

enum { TRANSPOSE_ROWS = 8, TRANSPOSE_COLUMNS = 16 };

/* Four 32-bit columns of 8 rows. Loading rows four apart into a register's halves leaves only
 * shuffles within the halves. */
INLINE void transpose_words(const __m256 halves[4], __m256 columns[4]) {
    __m256 low01 = _mm256_unpacklo_ps(halves[0], halves[1]);
    __m256 high01 = _mm256_unpackhi_ps(halves[0], halves[1]);
    __m256 low23 = _mm256_unpacklo_ps(halves[2], halves[3]);
    __m256 high23 = _mm256_unpackhi_ps(halves[2], halves[3]);
    columns[0] = _mm256_shuffle_ps(low01, low23, 0x44);
    columns[1] = _mm256_shuffle_ps(low01, low23, 0xee);
    columns[2] = _mm256_shuffle_ps(high01, high23, 0x44);
    columns[3] = _mm256_shuffle_ps(high01, high23, 0xee);
}

/* Stores the one or two columns of floats that a column of 32-bit words holds. */
INLINE void store_columns(float *out, __m256 column, const sk_type type) {
    __m256i pairs = _mm256_castps_si256(column);
    if (type == SK_TYPE_F32) {
        _mm256_storeu_ps(out, column);
    } else if (type == SK_TYPE_BF16) {
        _mm256_storeu_si256((void *)out, _mm256_slli_epi32(pairs, 16));
        _mm256_storeu_si256((void *)(out + SK_STRIP_ROWS),
                            _mm256_and_si256(pairs, _mm256_set1_epi32(~0xffff)));
    } else {
        __m128i parted = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
        pairs = _mm256_shuffle_epi8(pairs, _mm256_set_m128i(parted, parted));
        pairs = _mm256_permute4x64_epi64(pairs, 0xd8);
        _mm256_storeu_ps(out, _mm256_cvtph_ps(_mm256_castsi256_si128(pairs)));
        _mm256_storeu_ps(out + SK_STRIP_ROWS, _mm256_cvtph_ps(_mm256_extracti128_si256(pairs, 1)));
    }
}

/* out[column][SK_STRIP_ROWS] = rows[row][column], for one tile. */
INLINE void transpose_tile(const char *rows, size_t row_bytes, const sk_type type, float *out) {
    const size_t size = sk_type_size(type);
    SK_UNROLL
    for (size_t byte = 0; byte < TRANSPOSE_COLUMNS * size; byte += sizeof(__m128)) {
        __m256 halves[4], columns[4];
        SK_UNROLL
        for (size_t r = 0; r < 4; r++) {
            const char *row = rows + r * row_bytes + byte;
            halves[r] = _mm256_castsi256_ps(
                _mm256_set_m128i(_mm_loadu_si128((const void *)(row + 4 * row_bytes)),
                                 _mm_loadu_si128((const void *)row)));
        }
        transpose_words(halves, columns);
        SK_UNROLL
        for (size_t i = 0; i < 4; i++)
            store_columns(out + (byte + i * 4) / size * SK_STRIP_ROWS, columns[i], type);
    }
}

/* Sums a block's codes as 16-bit pairs: a slice's first two codes go to the low half of a word and
 * its last two to the high half. Word i covers the block's columns 16 i to 16 i + 15. */
INLINE __m128i sum_code_pairs(const sk_input_block *block, const int group) {
    __m256i ones = _mm256_set1_epi8(1), second = _mm256_setzero_si256();
    __m256i first = _mm256_maddubs_epi16(ones, _mm256_loadu_si256((const void *)block->codes));
    if (group == SK_MAX_GROUP)
        second = _mm256_maddubs_epi16(ones, _mm256_loadu_si256((const void *)(block->codes + 32)));
    __m256i sums = _mm256_add_epi16(_mm256_unpacklo_epi32(first, second),
                                    _mm256_unpackhi_epi32(first, second));
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0x4e));
    return _mm_unpacklo_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
}

/* Joins neighbouring words of those sums: 0 + 1 and 2 + 3, in words 0 and 1 and again in 2, 3. */
INLINE __m128i join_code_pairs(__m128i sums) {
    return _mm_add_epi16(_mm_shuffle_epi32(sums, 0x88), _mm_shuffle_epi32(sums, 0xdd));
}

/* Adds each word's two halves. */
INLINE __m128i widen_code_pairs(__m128i sums) {
    return _mm_madd_epi16(sums, _mm_set1_epi16(1));
}

/* Joins words until each covers a run of this many slices. */
INLINE __m128i code_pairs_by_run(__m128i sums, int slices) {
    for (; slices > 4; slices /= 2)
        sums = join_code_pairs(sums);
    return sums;
}

#endif
