#include "backend/cpu/branch.h"

#include <string.h>

void sk_write_row(const sk_cpu *cpu, const sk_attention *op, size_t row, size_t kv_head,
                  char *tile) {
    size_t offset = kv_head * op->pool->shape.head_size;
    size_t skipped = op->values == op->keys ? op->pool->shape.heads * op->pool->shape.head_size : 0;
    sk_kv_write(op->pool, cpu->options.kernels, tile, cpu->batch->rows[row].position,
                sk_cpu_row(&cpu->registers[op->keys], row) + offset,
                sk_cpu_row(&cpu->registers[op->values], row) + skipped + offset);
}

const char *sk_branch_tile(const sk_cpu *cpu, const sk_attention *op, int32_t row, size_t kv_head,
                           int32_t page, const char *stored, sk_private_tile *copy) {
    if (copy->page != page) {
        copy->page = page;
        if (stored)
            memcpy(copy->bytes, stored, op->pool->tile_bytes);
        else
            memset(copy->bytes, 0, op->pool->tile_bytes);
        for (size_t lane = 0; lane < SK_PAGE_TOKENS; lane++)
            copy->rows[lane] = SK_NO_ROW;
    }
    const sk_batch_row *rows = cpu->batch->rows;
    int32_t first = page * SK_PAGE_TOKENS;
    for (; row != SK_NO_ROW && rows[row].position >= first; row = rows[row].transient_parent) {
        int32_t lane = rows[row].position - first;
        if (lane < SK_PAGE_TOKENS && copy->rows[lane] != row) {
            copy->rows[lane] = row;
            sk_write_row(cpu, op, (size_t)row, kv_head, copy->bytes);
        }
    }
    return copy->bytes;
}
