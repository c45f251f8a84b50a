/* What the files of latent attention share. */
#ifndef SK_BACKEND_CPU_LATENT_INTERNAL_H
#define SK_BACKEND_CPU_LATENT_INTERNAL_H

#include "backend/cpu/kv_pool.h"
#include "backend/latent.h"

/* Entries are read so many at a time, as floats. It is part of the order of summation. */
enum { SK_SPAN = SK_PAGE_TOKENS, SK_SPAN_STRIDE = SK_SPAN + SK_LANES };

/* Positions in rising order: a list, or else a run. */
typedef struct sk_positions {
    const int32_t *list; /* [count], or NULL */
    int32_t first, count;
} sk_positions;

static inline int32_t sk_position_at(const sk_positions *positions, int32_t index) {
    return positions->list ? positions->list[index] : positions->first + index;
}

/* The span of them that starts at `index`. */
static inline sk_positions sk_span_at(const sk_positions *positions, int32_t index) {
    return (sk_positions){positions->list ? positions->list + index : NULL,
                          positions->first + index, SK_MIN(positions->count - index, SK_SPAN)};
}

/* What a row sees. Once its window has rotated, the sinks come first, and are scored with the query
 * turned otherwise. */
enum { SK_SINKS, SK_WINDOW, SK_VIEW_PARTS };

typedef struct sk_view {
    sk_positions parts[SK_VIEW_PARTS];
} sk_view;

/* entries.c */

saker_status sk_cpu_remember_latents(sk_backend *backend, const sk_latent_attention *attention,
                                     const sk_indexer *indexer, saker_error *error);

/* Fills out[count][the pool's padded size] with the entries that the batch's row sees there. */
void sk_read_entries(const sk_cpu *cpu, const sk_entry_layer *entries, size_t row,
                     const sk_positions *positions, float *out);

/* indexer.c */

saker_status sk_cpu_choose(sk_backend *backend, const sk_indexer *indexer, saker_error *error);

/* For the batch's row. */
sk_view sk_find_view(const sk_cpu *cpu, size_t row, bool sparse);

/* products.c */

/* `count` vectors, `stride` floats apart. */
typedef struct sk_vectors {
    float *values;
    size_t count, stride;
} sk_vectors;

/* The stride at which vectors of this size have room for what the products write. */
static inline size_t sk_vector_stride(size_t size) {
    return SK_ROUND_UP(size, SK_STRIP_ROWS) + SK_LANES;
}

/* scores[query][key], at SK_SPAN_STRIDE. `keys` are as long as their stride, in room for SK_SPAN;
 * the scores past their count have no meaning. */
void sk_score_span(const sk_kernels *kernels, sk_vectors queries, sk_vectors keys, float *scores);

/* Adds to each result the values [count][size], weighted by its row of `weights`, which is laid out
 * as scores are. The size is a multiple of SK_LANES. */
void sk_sum_span(const sk_kernels *kernels, const float *weights, sk_vectors values, size_t size,
                 sk_vectors results);

typedef enum sk_direction { SK_FROM_LATENTS, SK_TO_LATENTS } sk_direction;

/* The floats of `room` for either expansion, with up to SK_SPAN vectors. */
size_t sk_expansion_room(const sk_latent_attention *attention);

/* Multiplies by a head's matrix, or by its transpose. A result is followed by up to SK_STRIP_ROWS
 * floats of no meaning. */
void sk_expand(const sk_kernels *kernels, const sk_expansion *expansion, size_t latent_size,
               size_t head, sk_direction direction, sk_vectors input, float *out, size_t out_stride,
               float *room);

/* A softmax over spans, one after another. */
typedef struct sk_softmax {
    float max, sum;
} sk_softmax;

/* Turns a span's scores [SK_SPAN], of which some are finite, into weights. `result`, the weighted
 * sum so far, is rescaled to go with them; its size is a multiple of SK_LANES. */
void sk_weigh_span(const sk_kernels *kernels, sk_softmax *softmax, float *scores, float *result,
                   size_t size);

/* absorbed.c and rebuilt.c. SK_INNER has its size, and there are active rows. */

saker_status sk_attend_absorbed(sk_cpu *cpu, const sk_latent_attention *op, saker_error *error);
saker_status sk_attend_rebuilt(sk_cpu *cpu, const sk_latent_attention *op, saker_error *error);

static inline size_t sk_rotary_size(const sk_latent_attention *op) {
    return 2 * op->rope->pairs;
}

/* A head of an active row. */
static inline float *sk_latent_query(const sk_cpu *cpu, const sk_latent_attention *op, size_t row,
                                     size_t head) {
    return sk_cpu_row(&cpu->registers[op->queries], row) +
           head * (op->keys.size + sk_rotary_size(op));
}

static inline float *sk_latent_result(const sk_cpu *cpu, const sk_latent_attention *op, size_t row,
                                      size_t head) {
    return sk_cpu_row(&cpu->registers[SK_INNER], row) + head * op->values.size;
}

/* Makes a scaled query for one part of an active row's view: `plain` [size], and then the head's
 * rotary part. */
void sk_place_query(const sk_cpu *cpu, const sk_latent_attention *op, size_t row, size_t head,
                    size_t part, const float *plain, size_t size, float *out);

#endif
