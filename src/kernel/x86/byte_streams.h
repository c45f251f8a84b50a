/* AVX2's product of one token and 8-bit weights, which waits for memory alone. A tile would go over
 * each group twice, a nibble at a time, and ask memory for nothing the second time. This takes
 * whole bytes, so it needs half the sums and has the registers for four panels. It takes a line of
 * each in turn, which the processor's own prefetcher serves better than any instruction does. */
#ifndef SK_KERNEL_X86_BYTE_STREAMS_H
#define SK_KERNEL_X86_BYTE_STREAMS_H

#include "kernel/vector/matmul.h"

enum { MOST_BYTE_STREAMS = 4 };

/* A level's sign moves to the input, so that a pair of products is at most 2 x 128 x 127. */
INLINE words byte_products(words codes, words input) {
    __m256i levels = (__m256i)(codes ^ 0x80808080);
    __m256i pairs =
        _mm256_maddubs_epi16(_mm256_abs_epi8(levels), _mm256_sign_epi8((__m256i)input, levels));
    return (words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}

/* `codes` is [streams]: one group of each panel. */
INLINE void sum_byte_groups(const char *const *codes, const sk_input_block *block,
                            const int streams, const int group, words totals[][TILE_VECTORS]) {
    SK_UNROLL
    for (int slice = 0; slice < group / 4; slice++) {
        words input = splat_word(block->codes + slice * 4);
        SK_UNROLL
        for (int i = 0; i < streams * TILE_VECTORS; i++) {
            const int s = i / TILE_VECTORS, v = i % TILE_VECTORS;
            words products = byte_products(
                load_words(codes[s] + slice * SK_SLICE_BYTES + v * VECTOR_BYTES), input);
            totals[s][v] = hold(slice ? totals[s][v] + products : products);
        }
    }
}

/* The panels at `row`, and at each `spacing` rows after it. */
INLINE void run_byte_streams(const sk_matmul *product, size_t row, size_t spacing,
                             const int streams, const int group) {
    const sk_matrix *matrix = product->matrix;
    const sk_encoding layout = {.bits = 8,
                                .group = group,
                                .scale_type = matrix->encoding.scale_type,
                                .has_bias = matrix->encoding.has_bias};
    const char *codes[MOST_BYTE_STREAMS];
    SK_UNROLL
    for (int s = 0; s < streams; s++)
        codes[s] = seek_group(matrix, product->first_row + row + s * spacing, 0).codes;
    size_t header = sk_group_header_bytes(&layout),
           scales = LANES * sk_type_size(layout.scale_type);
    const sk_input_block *block = product->input;
    float *out = product->out + row;
    for (size_t left = sk_group_count(&layout, matrix->columns); left; left--) {
        words totals[MOST_BYTE_STREAMS][TILE_VECTORS];
        sum_byte_groups(codes, block, streams, group, totals);
        SK_UNROLL
        for (int s = 0; s < streams; s++) {
            const char *start = codes[s] - header;
            tile at = {.weights = {{.scales = start}, {.scales = start + scales}},
                       .input = block,
                       .out = out + s * spacing};
            add_group(&at, &(variant){.layout = layout}, 1, totals + s);
            codes[s] += sk_group_bytes(&layout);
        }
        block += TILE_TOKENS;
    }
}

INLINE void multiply_bytes(const sk_matmul *product, const int group) {
    size_t spacing = product->rows / (MOST_BYTE_STREAMS * SK_PANEL_ROWS) * SK_PANEL_ROWS;
    memset(product->out, 0, product->rows * sizeof(float));
    for (size_t row = 0; row < spacing; row += SK_PANEL_ROWS)
        run_byte_streams(product, row, spacing, MOST_BYTE_STREAMS, group);
    if (MOST_BYTE_STREAMS * spacing < product->rows)
        run_byte_streams(product, MOST_BYTE_STREAMS * spacing, SK_PANEL_ROWS,
                         SK_STRIP_ROWS / SK_PANEL_ROWS, group);
}

static void matmul_or_bytes(const sk_matmul *product) {
    const sk_encoding *encoding = &product->matrix->encoding;
    if (product->tokens != 1 || encoding->bits != 8)
        matmul(product);
    else if (encoding->group == SK_MAX_GROUP)
        multiply_bytes(product, SK_MAX_GROUP);
    else
        multiply_bytes(product, SK_UNIT_COLUMNS);
}

#endif
