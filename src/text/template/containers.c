/* Lists and dicts. */
#include "text/template/value.h"

#include <string.h>

#include "base/hash.h"
#include "base/number.h"

/* A dict of at most this many keys is searched in order. */
enum { SMALL_DICT = 12 };

sk_list *sk_list_new(sk_run *run) {
    return sk_run_alloc(run, 1, sizeof(sk_list));
}

void sk_list_add(sk_run *run, sk_list *list, sk_value item) {
    list->items = sk_run_grow(run, list->items, list->count, &list->capacity, sizeof item);
    list->items[list->count++] = item;
}

sk_list *sk_list_copy(sk_run *run, const sk_list *list, bool reversed) {
    sk_list *copy = sk_list_new(run);
    copy->count = copy->capacity = list->count;
    copy->items = sk_run_alloc(run, list->count, sizeof *copy->items);
    for (size_t i = 0; i < list->count; i++)
        copy->items[i] = sk_list_at(list, reversed ? list->count - 1 - i : i);
    return copy;
}

sk_value sk_list_pair(sk_run *run, sk_value first, sk_value second) {
    sk_list pair = {.items = (sk_value[]){first, second}, .count = 2};
    return sk_sequence_of(SK_TUPLE, sk_list_copy(run, &pair, false));
}

sk_list *sk_list_join(sk_run *run, const sk_list *left, const sk_list *right) {
    sk_list *joined = sk_list_new(run);
    size_t spare = left->capacity - left->count;
    if (left->shared_spare && *left->shared_spare == spare && right->count <= spare) {
        *joined = *left;
    } else {
        joined->capacity = 2 * (left->count + right->count);
        joined->items = sk_run_alloc(run, joined->capacity, sizeof *joined->items);
        joined->shared_spare = sk_run_alloc(run, 1, sizeof *joined->shared_spare);
        for (size_t i = 0; i < left->count; i++)
            joined->items[joined->count++] = sk_list_at(left, i);
    }
    for (size_t i = 0; i < right->count; i++)
        joined->items[joined->count++] = sk_list_at(right, i);
    *joined->shared_spare = joined->capacity - joined->count;
    return joined;
}

sk_list *sk_list_sorted(sk_run *run, const sk_list *items, const sk_list *keys, bool descending) {
    size_t count = items->count;
    size_t *order = sk_run_alloc(run, count, sizeof *order);
    size_t *merged = sk_run_alloc(run, count, sizeof *merged);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    for (size_t width = 1; width < count; width *= 2) {
        for (size_t begin = 0; begin < count; begin += 2 * width) {
            size_t middle = SK_MIN(begin + width, count), end = SK_MIN(middle + width, count);
            for (size_t left = begin, right = middle, out = begin; out < end; out++) {
                bool take_right = left == middle;
                if (left < middle && right < end)
                    take_right =
                        sk_value_less(run, sk_list_at(keys, order[descending ? left : right]),
                                      sk_list_at(keys, order[descending ? right : left]));
                merged[out] = order[take_right ? right++ : left++];
            }
        }
        memcpy(order, merged, count * sizeof *order);
    }
    sk_list *sorted = sk_list_new(run);
    for (size_t i = 0; i < count; i++)
        sk_list_add(run, sorted, sk_list_at(items, order[i]));
    return sorted;
}

sk_dict *sk_dict_new(sk_run *run) {
    return sk_run_alloc(run, 1, sizeof(sk_dict));
}

static uint64_t hash_key(sk_run *run, sk_value key) {
    if (key.kind == SK_STRING) {
        sk_run_spend_bytes(run, key.string->size);
        return sk_hash(0, key.string->data, key.string->size);
    }
    /* Equal numbers of different kinds must meet, and adding zero turns -0.0 into 0.0. */
    double number = sk_is_number(key) ? sk_value_real(run, key) + 0.0 : 0;
    return sk_hash(0, &number, sizeof number);
}

/* The slot that holds `key`, or the empty one where it belongs. */
static uint32_t *find_slot(sk_run *run, const sk_dict *dict, sk_value key) {
    for (uint64_t probe = hash_key(run, key);; probe++) {
        uint32_t *slot = &dict->slots[probe & (dict->slot_count - 1)];
        if (!*slot || sk_value_equal(run, dict->keys.items[*slot - 1], key))
            return slot;
    }
}

static sk_value *find_value(sk_run *run, const sk_dict *dict, sk_value key) {
    if (dict->slots) {
        uint32_t slot = *find_slot(run, dict, key);
        return slot ? &dict->values.items[slot - 1] : NULL;
    }
    for (size_t i = 0; i < dict->keys.count; i++)
        if (sk_value_equal(run, dict->keys.items[i], key))
            return &dict->values.items[i];
    return NULL;
}

sk_value sk_dict_get(sk_run *run, const sk_dict *dict, sk_value key) {
    const sk_value *found = find_value(run, dict, key);
    return found ? *found : (sk_value){0};
}

void sk_dict_set(sk_run *run, sk_dict *dict, sk_value key, sk_value value) {
    if (key.kind == SK_LIST || key.kind == SK_DICT)
        sk_value_reject(run, key, "a key");
    sk_value *found = find_value(run, dict, key);
    if (found) {
        *found = value;
        return;
    }
    sk_list_add(run, &dict->keys, key);
    sk_list_add(run, &dict->values, value);
    size_t count = dict->keys.count, unplaced = count - 1;
    if (count <= SMALL_DICT)
        return;
    if (2 * count > dict->slot_count) {
        dict->slot_count = 4 * dict->keys.capacity; /* a power of two */
        dict->slots = sk_run_alloc(run, dict->slot_count, sizeof *dict->slots);
        unplaced = 0;
    }
    for (; unplaced < count; unplaced++)
        *find_slot(run, dict, dict->keys.items[unplaced]) = (uint32_t)unplaced + 1;
}

sk_list *sk_dict_pairs(sk_run *run, const sk_dict *dict) {
    sk_list *pairs = sk_list_new(run);
    for (size_t i = 0; i < dict->keys.count; i++)
        sk_list_add(run, pairs, sk_list_pair(run, dict->keys.items[i], dict->values.items[i]));
    return pairs;
}
