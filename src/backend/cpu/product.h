/* One thread's share of a matrix product: putting a token's input into the form that the matrix
 * takes, and multiplying a tile. */
#ifndef SK_BACKEND_CPU_PRODUCT_H
#define SK_BACKEND_CPU_PRODUCT_H

#include "backend/cpu/internal.h"

enum {
    SK_MAX_TASK_ROWS = 128,
    SK_TILE_STRIDE = SK_MAX_TASK_ROWS + SK_LANES,
    SK_MAX_TILE_TOKENS = 22 * SK_TOKEN_TILE_MULTIPLE,
    SK_STRIP_COLUMNS = 128, /* of a widened product; part of its order of summation */
};

typedef struct sk_workspace {
    char kernel[SK_MATMUL_SCRATCH];
    float strip[SK_STRIP_COLUMNS * SK_STRIP_ROWS];
    float tiles[2][SK_MAX_TILE_TOKENS * SK_TILE_STRIDE];
    float room[]; /* one token's input */
} sk_workspace;

/* The input in the form that one matrix takes: one of the two pointers is set. */
typedef struct sk_form {
    const sk_matrix *matrix; /* NULL for the plain normalized input */
    sk_input_block *blocks;
    float *floats; /* [tokens][sk_cpu_stride(columns)] */
} sk_form;

/* Some outputs of some tokens. */
typedef struct sk_region {
    size_t first_row, rows, first_token, tokens;
} sk_region;

/* In these three, a matrix may be NULL. */
bool sk_take_same_form(const sk_matrix *a, const sk_matrix *b);
size_t sk_form_bytes(const sk_cpu *cpu, const sk_matrix *matrix, size_t width, size_t tokens);
sk_form sk_form_at(const sk_cpu *cpu, const sk_matrix *matrix, void *memory);

/* x is [width], as sk_cpu_normalize gives it. A token tile's blocks share cache lines, so one
 * thread should put them all. */
void sk_form_put(const sk_cpu *cpu, const sk_form *form, size_t token, const float *x,
                 size_t width);

/* Fills tile[token][SK_TILE_STRIDE]. The first token starts a token tile, or is the only one. */
void sk_cpu_multiply(const sk_cpu *cpu, const sk_matrix *matrix, const sk_form *input, sk_region at,
                     sk_workspace *work, float *tile);

/* How many of a loop's `rows` outputs make a task. */
static inline size_t sk_task_rows(const sk_cpu *cpu, size_t rows) {
    enum { TASKS_A_THREAD = 8 }; /* enough to even out threads that run at different speeds */
    rows = SK_CEIL_DIV(rows, (size_t)cpu->backend.threads * TASKS_A_THREAD);
    return SK_MIN(SK_ROUND_UP(rows, SK_STRIP_ROWS), (size_t)SK_MAX_TASK_ROWS);
}

/* How many of a task's tokens make a tile. */
static inline size_t sk_tile_tokens(size_t tokens) {
    size_t tiles = SK_CEIL_DIV(tokens, SK_MAX_TILE_TOKENS);
    return SK_ROUND_UP(SK_CEIL_DIV(tokens, tiles), SK_TOKEN_TILE_MULTIPLE);
}

#endif
