#include "server/experts/panel.h"

#include <stdlib.h>
#include <string.h>

static const double MEGABYTE = 1e6;

/* Models, and what experts add to them */

static uint64_t footprint(const saker_model *model) {
    saker_model_info info = {.size = sizeof info};
    saker_model_describe(model, &info);
    return info.weight_bytes + info.drafter_weight_bytes;
}

static bool are_one_file(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

static void share_equipment(const expert_panel *panel, server_expert *expert) {
    const expert_entry *entry = expert->entry;
    for (const server_expert *earlier = panel->experts; earlier < expert; earlier++) {
        const expert_entry *its = earlier->entry;
        if (earlier->slot == expert->slot && are_one_file(its->adapter, entry->adapter))
            expert->adapter = earlier->adapter;
        if (earlier->slot == expert->slot && are_one_file(its->skip, entry->skip) &&
            its->exit_layer == entry->exit_layer && its->skip_to == entry->skip_to)
            expert->predictor = earlier->predictor;
    }
}

static saker_status equip(const expert_panel *panel, server_expert *expert,
                          const saker_model *model, uint64_t *bytes, saker_error *error) {
    const expert_entry *entry = expert->entry;
    share_equipment(panel, expert);
    if (entry->adapter && !expert->adapter) {
        saker_adapter_info info = {.size = sizeof info};
        SERVER_TRY(saker_adapter_load(model, entry->adapter, &expert->adapter, error));
        saker_adapter_describe(expert->adapter, &info);
        expert->owns_adapter = true;
        *bytes += info.bytes;
    }
    if (entry->skip && !expert->predictor) {
        saker_predictor_info info = {.size = sizeof info};
        SERVER_TRY(saker_predictor_load(model, entry->skip, entry->exit_layer, entry->skip_to,
                                        &expert->predictor, error));
        saker_predictor_describe(expert->predictor, &info);
        expert->owns_predictor = true;
        *bytes += info.weight_bytes;
    }
    return SAKER_OK;
}

/* Equips the experts of a slot, or with NULL those of the main model. `bytes` gets the memory that
 * the model then takes. */
static saker_status equip_all(expert_panel *panel, const shelf_slot *slot, uint64_t *bytes,
                              saker_error *error) {
    const saker_model *model = slot ? slot->model : panel->models.main;
    *bytes = footprint(model);
    for (server_expert *expert = panel->experts; expert < panel->experts + panel->count; expert++)
        if (expert->slot == slot)
            SERVER_TRY(fault_context(equip(panel, expert, model, bytes, error), error,
                                     "the expert \"%s\"", expert->entry->name));
    return SAKER_OK;
}

static void unequip_all(expert_panel *panel, const shelf_slot *slot) {
    for (server_expert *expert = panel->experts; expert < panel->experts + panel->count; expert++)
        if (expert->slot == slot) {
            saker_adapter_free(expert->owns_adapter ? expert->adapter : NULL);
            saker_predictor_free(expert->owns_predictor ? expert->predictor : NULL);
            expert->adapter = NULL;
            expert->predictor = NULL;
        }
}

static bool answers_requests(const expert_panel *panel, const shelf_slot *slot) {
    for (size_t i = 0; i < panel->count; i++)
        if (panel->experts[i].slot == slot)
            return true;
    return false;
}

static saker_status load_slot(expert_panel *panel, shelf_slot *slot, uint64_t *bytes,
                              saker_error *error) {
    SERVER_TRY(panel->models.load(panel->models.user, slot->path, &slot->model, error));
    return equip_all(panel, slot, bytes, error);
}

/* A model's context is as long as its own cache allows, and never beyond the one asked for. */
static saker_status start_slot(const expert_panel *panel, shelf_slot *slot, saker_error *error) {
    if (!answers_requests(panel, slot))
        return SAKER_OK;
    saker_scheduler_options limits = panel->limits;
    limits.max_context = 0;
    SERVER_TRY(served_start(&slot->served, slot->model, &limits, error));
    limits.max_context = panel->limits.max_context;
    if (!limits.max_context || slot->served.max_context <= (size_t)limits.max_context)
        return SAKER_OK;
    served_stop(&slot->served);
    return served_start(&slot->served, slot->model, &limits, error);
}

static saker_status fill_slot(void *panel, shelf_slot *slot, saker_error *error) {
    SERVER_TRY(load_slot(panel, slot, &(uint64_t){0}, error));
    return fault_context(start_slot(panel, slot, error), error, "%s", slot->path);
}

static void empty_slot(void *panel, shelf_slot *slot) {
    served_stop(&slot->served);
    unequip_all(panel, slot);
    saker_model_free(slot->model);
    slot->model = NULL;
}

/* NULL for no path, which stands for the main model. */
static shelf_slot *slot_for(model_shelf *shelf, const char *path) {
    if (!path)
        return NULL;
    size_t index = 0;
    while (index < shelf->count && strcmp(shelf->slots[index].path, path) != 0)
        index++;
    shelf->count += index == shelf->count;
    shelf->slots[index].path = path;
    return &shelf->slots[index];
}

/* Memory */

/* The bytes of the models, without their caches. */
typedef struct demand {
    uint64_t main;
    uint64_t least; /* the main one, the router's and the largest other */
    uint64_t all;
    uint64_t caches; /* how many of them have one */
} demand;

static saker_status survey(expert_panel *panel, demand *needed, saker_error *error) {
    uint64_t largest = 0;
    SERVER_TRY(equip_all(panel, NULL, &needed->main, error));
    needed->least = needed->all = needed->main;
    needed->caches = 1;
    for (size_t i = 0; i < panel->shelf.count; i++) {
        shelf_slot *slot = &panel->shelf.slots[i];
        const saker_tokenizer *tokenizer;
        SERVER_TRY(load_slot(panel, slot, &slot->bytes, error));
        SERVER_TRY(saker_model_tokenizer(slot->model, &tokenizer, error));
        empty_slot(panel, slot);
        needed->all += slot->bytes;
        needed->caches += answers_requests(panel, slot);
        if (slot->stays)
            needed->least += slot->bytes;
        else if (slot->bytes > largest)
            largest = slot->bytes;
    }
    needed->least += largest;
    return SAKER_OK;
}

/* The caches share what all the models leave, or else half of what the fewest leave. */
static uint64_t share_of_a_cache(uint64_t memory, const demand *needed) {
    uint64_t roomy = memory > needed->all ? memory - needed->all : 0;
    uint64_t tight = memory > needed->least ? (memory - needed->least) / 2 : 0;
    return (roomy > tight ? roomy : tight) / needed->caches;
}

static void give_caches(expert_panel *panel, uint64_t bytes) {
    panel->limits.memory_bytes = bytes;
    for (shelf_slot *slot = panel->shelf.slots; slot < panel->shelf.slots + panel->shelf.count;
         slot++)
        slot->bytes += answers_requests(panel, slot) ? bytes : 0;
}

static saker_status divide_memory(expert_panel *panel, const demand *needed,
                                  saker_scheduler_options *limits, saker_error *error) {
    uint64_t memory = panel->models.memory_bytes, cache = limits->memory_bytes;
    if (!cache)
        cache = share_of_a_cache(memory, needed);
    give_caches(panel, cache);
    uint64_t main = needed->main + cache, staying = 0, largest = 0;
    for (const shelf_slot *slot = panel->shelf.slots;
         slot < panel->shelf.slots + panel->shelf.count; slot++) {
        staying += slot->stays ? slot->bytes : 0;
        largest = !slot->stays && slot->bytes > largest ? slot->bytes : largest;
    }
    if (!cache || main + staying + largest > memory)
        return fault_error(error, SAKER_ERROR_LIMIT,
                           "--memory is %.1f MB, but the main model, the router's and the largest "
                           "of the experts' take %.1f MB, and each needs a cache besides",
                           (double)memory / MEGABYTE, (double)needed->least / MEGABYTE);
    limits->memory_bytes = cache;
    panel->shelf.budget = memory - main;
    return SAKER_OK;
}

/* The panel's life */

saker_status panel_open(expert_panel *panel, const server_models *models,
                        saker_scheduler_options *limits, saker_error *error) {
    const experts_file *file = models->experts;
    if (!file)
        return SAKER_OK;
    panel->models = *models;
    panel->limits = *limits;
    panel->experts = calloc(file->count, sizeof *panel->experts);
    panel->shelf = (model_shelf){.slots = calloc(file->count + 1, sizeof *panel->shelf.slots),
                                 .budget = UINT64_MAX,
                                 .fill = fill_slot,
                                 .empty = empty_slot,
                                 .user = panel};
    shelf_open(&panel->shelf);
    if (!panel->experts || !panel->shelf.slots)
        return fault_error_memory(error);
    for (; panel->count < file->count; panel->count++) {
        server_expert *expert = &panel->experts[panel->count];
        expert->entry = &file->experts[panel->count];
        expert->slot = slot_for(&panel->shelf, expert->entry->model);
    }
    panel->router_slot = slot_for(&panel->shelf, file->router_model);
    if (panel->router_slot)
        panel->router_slot->stays = true;

    demand needed;
    SERVER_TRY(survey(panel, &needed, error));
    if (models->memory_bytes && panel->shelf.count)
        return divide_memory(panel, &needed, limits, error);
    return SAKER_OK;
}

static void note_failure(void *user, const char *message) {
    expert_panel *panel = user;
    saker_error notice;
    fault_describe(&notice, SAKER_OK, "the router failed: %s", message);
    panel->routing_failures++;
    panel->limits.on_notice(panel->limits.user, notice.message);
}

saker_status panel_start(expert_panel *panel, const saker_scheduler_info *limits,
                         saker_error *error) {
    if (!panel->count)
        return SAKER_OK;
    /* By default the main cache has half of the free memory, so the others share a quarter. */
    if (!panel->limits.memory_bytes && panel->shelf.count)
        panel->limits.memory_bytes = limits->memory_bytes / 2 / panel->shelf.count;
    shelf_slot *slot = panel->router_slot;
    if (slot)
        SERVER_TRY(shelf_borrow(&panel->shelf, slot, NULL, NULL, error));
    panel->router.on_failure = note_failure;
    panel->router.user = panel;
    return fault_context(router_open(&panel->router, panel->models.experts,
                                     slot ? slot->model : panel->models.main, limits, error),
                         error, "the router");
}

void panel_close(expert_panel *panel) {
    if (!panel->models.experts)
        return;
    router_close(&panel->router);
    shelf_close(&panel->shelf);
    unequip_all(panel, NULL);
    free(panel->shelf.slots);
    free(panel->experts);
}
