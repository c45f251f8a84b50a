/* Transient rows leave nothing in a page, so attention reads them from private copies of the tiles
 * that they fall in. They then have the bits that they would have if they stayed. */
#ifndef SK_BACKEND_CPU_BRANCH_H
#define SK_BACKEND_CPU_BRANCH_H

#include "backend/cpu/kv_pool.h"
#include "backend/rows.h"

/* For one K/V head, and rows of one timeline that branch off at the same position. */
typedef struct sk_private_tile {
    char *bytes;                  /* [tile_bytes] */
    int32_t page;                 /* that it is a copy of; SK_NO_PAGE at first */
    int32_t rows[SK_PAGE_TOKENS]; /* the batch's row that each position holds, or SK_NO_ROW */
} sk_private_tile;

/* Writes the key and value of the batch's row into a tile. */
void sk_write_row(const sk_cpu *cpu, const sk_attention *op, size_t row, size_t kv_head,
                  char *tile);

/* The tile of `page` as the batch's row sees it: `stored`, which may be NULL, with the row and its
 * transient ancestors written in. Positions after the row's may hold other rows. */
const char *sk_branch_tile(const sk_cpu *cpu, const sk_attention *op, int32_t row, size_t kv_head,
                           int32_t page, const char *stored, sk_private_tile *copy);

#endif
