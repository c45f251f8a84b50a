/* Dividing one memory budget among the main model and a shelf. The shelf's least need is set aside
 * before the main model is loaded, which may then stream from disk within the rest. */
#ifndef SERVER_EXPERTS_BUDGET_H
#define SERVER_EXPERTS_BUDGET_H

#include "server/experts/shelf.h"

/* Sets the bytes of a slot that is loaded, with `equipment` bytes of adapters and predictors. Its
 * cache gets `cache_bytes`, or with 0 the least that a model is given. */
void budget_measure(shelf_slot *slot, uint64_t equipment, uint64_t cache_bytes);

/* Does nothing to a slot that has no cache. */
void budget_grow_cache(shelf_slot *slot, uint64_t bytes);

/* The slots that stay, and the largest other. */
uint64_t budget_reserve(const model_shelf *shelf);

/* Shares out what the main model leaves of its budget. `*cache_bytes` is the size that was asked
 * for every cache, or 0, and becomes that of the main one. */
saker_status budget_divide(model_shelf *shelf, const saker_model *main, uint64_t equipment,
                           uint64_t *cache_bytes, saker_error *error);

#endif
