#include "decode/grammar/table.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/number.h"

enum { FIRST_SLOT_COUNT = 64 };

static bool grow_slots(sk_table *table) {
    size_t count = table->slot_count ? 2 * table->slot_count : FIRST_SLOT_COUNT;
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    for (uint32_t number = 0; number < table->count; number++) {
        size_t slot = table->entries[number].hash & (count - 1);
        while (slots[slot])
            slot = (slot + 1) & (count - 1);
        slots[slot] = number + 1;
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    return true;
}

sk_table_result sk_table_add(sk_table *table, const void *key, size_t size, uint32_t *number) {
    *number = 0;
    if (2 * table->count >= table->slot_count && !grow_slots(table))
        return SK_TABLE_FULL;
    uint32_t hash = (uint32_t)sk_hash(0, key, size);
    size_t last = table->slot_count - 1, slot = hash & last;
    for (; table->slots[slot]; slot = (slot + 1) & last) {
        uint32_t other = table->slots[slot] - 1;
        if (table->entries[other].hash == hash && table->entries[other].size == size &&
            (!size || memcmp(sk_table_key(table, other), key, size) == 0)) {
            *number = other;
            return SK_TABLE_FOUND;
        }
    }
    size_t start = table->keys.size;
    if (start + size > INT32_MAX || !SK_RESERVE(table->entries, table->capacity, table->count + 1))
        return SK_TABLE_FULL;
    char *copy = sk_buffer_extend(&table->keys, SK_ROUND_UP(size, sizeof(uint32_t)));
    if (!copy)
        return SK_TABLE_FULL;
    if (size)
        memcpy(copy, key, size);
    *number = (uint32_t)table->count++;
    table->entries[*number] = (sk_table_entry){(uint32_t)start, (uint32_t)size, hash, 0};
    table->slots[slot] = *number + 1;
    return SK_TABLE_ADDED;
}

size_t sk_table_memory(const sk_table *table) {
    return table->keys.capacity + table->capacity * sizeof *table->entries +
           table->slot_count * sizeof *table->slots;
}

void sk_table_clear(sk_table *table) {
    size_t last = table->slot_count - 1;
    for (size_t number = 0; number < table->count; number++)
        for (size_t slot = table->entries[number].hash & last; table->slots[slot];
             slot = (slot + 1) & last)
            table->slots[slot] = 0;
    table->count = 0;
    sk_buffer_truncate(&table->keys, 0);
}

void sk_table_free(sk_table *table) {
    sk_buffer_free(&table->keys);
    free(table->entries);
    free(table->slots);
    *table = (sk_table){0};
}
