/* Numbers byte strings in the order of their first appearance, so that equal things get one
 * number. */
#ifndef SK_DECODE_GRAMMAR_TABLE_H
#define SK_DECODE_GRAMMAR_TABLE_H

#include "base/buffer.h"

typedef struct sk_table_entry {
    uint32_t start, size, hash;
    uint32_t value; /* the caller's; zero at first */
} sk_table_entry;

/* Starts as {0}. */
typedef struct sk_table {
    sk_buffer keys;
    sk_table_entry *entries; /* [count] */
    size_t count, capacity;
    uint32_t *slots; /* [slot_count]: a number plus one, or zero; probed linearly */
    size_t slot_count;
} sk_table;

typedef enum sk_table_result { SK_TABLE_FULL, SK_TABLE_FOUND, SK_TABLE_ADDED } sk_table_result;

/* Gives the key's number, or 0 with SK_TABLE_FULL if memory ran out. A key that is a struct must
 * have no padding. */
sk_table_result sk_table_add(sk_table *table, const void *key, size_t size, uint32_t *number);

/* Aligned for 32-bit fields, and borrowed until the next addition. */
static inline const void *sk_table_key(const sk_table *table, uint32_t number) {
    return table->keys.data + table->entries[number].start;
}

size_t sk_table_memory(const sk_table *table);
void sk_table_clear(sk_table *table);
void sk_table_free(sk_table *table);

#endif
