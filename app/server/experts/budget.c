#include "server/experts/budget.h"

#include "server/fault.h"

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t excess(uint64_t a, uint64_t b) {
    return a - least(a, b);
}

static saker_memory_info memory_of(const saker_model *model) {
    saker_memory_info memory = {.size = sizeof memory};
    saker_model_describe_memory(model, &memory);
    return memory;
}

/* A model that streams has nothing to spare. */
static uint64_t spare_bytes(const saker_memory_info *memory) {
    return excess(memory->budget_bytes, memory->whole_bytes);
}

void budget_measure(shelf_slot *slot, uint64_t equipment, uint64_t cache_bytes) {
    saker_memory_info memory = memory_of(slot->model);
    bool is_given = cache_bytes && slot->answers;
    slot->cache_bytes = is_given ? cache_bytes : memory.state_bytes - spare_bytes(&memory);
    slot->bytes = excess(memory.budget_bytes, memory.state_bytes) + equipment + slot->cache_bytes;
}

void budget_grow_cache(shelf_slot *slot, uint64_t bytes) {
    slot->bytes += slot->answers ? bytes : 0;
    slot->cache_bytes += slot->answers ? bytes : 0;
}

uint64_t budget_reserve(const model_shelf *shelf) {
    uint64_t staying = 0, largest = 0;
    for (const shelf_slot *slot = shelf->slots; slot < shelf->slots + shelf->count; slot++)
        if (slot->stays)
            staying += slot->bytes;
        else if (slot->bytes > largest)
            largest = slot->bytes;
    return staying + largest;
}

saker_status budget_divide(model_shelf *shelf, const saker_model *main, uint64_t equipment,
                           uint64_t *cache_bytes, saker_error *error) {
    saker_memory_info memory = memory_of(main);
    uint64_t room = excess(memory.state_bytes, equipment), all = 0, caches = 1;
    if (!room || room < *cache_bytes)
        return fault_error(error, SAKER_ERROR_LIMIT,
                           "--memory leaves %.1f MB for the main model's cache, after %.1f MB of "
                           "adapters and predictors; that is too little",
                           (double)room / 1e6, (double)equipment / 1e6);
    for (size_t i = 0; i < shelf->count; i++) {
        all += shelf->slots[i].bytes;
        caches += shelf->slots[i].answers;
    }
    uint64_t reserve = budget_reserve(shelf);
    if (*cache_bytes) {
        shelf->budget = reserve + room - *cache_bytes;
        return SAKER_OK;
    }
    uint64_t spare = excess(spare_bytes(&memory), equipment);
    uint64_t for_models = least(all - reserve, spare / 2), share = (spare - for_models) / caches;
    for (size_t i = 0; i < shelf->count; i++)
        budget_grow_cache(&shelf->slots[i], share);
    shelf->budget = reserve + for_models + (caches - 1) * share;
    *cache_bytes = room - (shelf->budget - reserve);
    return SAKER_OK;
}
