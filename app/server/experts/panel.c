#include "server/experts/panel.h"

#include <stdlib.h>
#include <string.h>

#include "server/experts/budget.h"

/* Models, and what experts add to them */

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

/* Equips the experts of a slot, or with NULL those of the main model. `bytes` grows by what they
 * take. */
static saker_status equip_all(expert_panel *panel, const shelf_slot *slot, uint64_t *bytes,
                              saker_error *error) {
    const saker_model *model = slot ? slot->model : panel->models.main;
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

static saker_status load_slot(expert_panel *panel, shelf_slot *slot, uint64_t *bytes,
                              saker_error *error) {
    SERVER_TRY(panel->models.load(panel->models.user, slot->path, &slot->model, error));
    return equip_all(panel, slot, bytes, error);
}

/* A model's context is as long as its own cache allows, and never beyond the one asked for. */
static saker_status start_slot(const expert_panel *panel, shelf_slot *slot, saker_error *error) {
    saker_scheduler_options limits = panel->limits;
    limits.memory_bytes = slot->cache_bytes;
    if (saker_model_state_needed(slot->model, (size_t)limits.max_context) > limits.memory_bytes)
        limits.max_context = 0;
    return slot->answers ? served_start(&slot->served, slot->model, &limits, error) : SAKER_OK;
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

static saker_status survey(expert_panel *panel, shelf_slot *slot, saker_error *error) {
    uint64_t equipment = 0;
    const saker_tokenizer *tokenizer;
    SERVER_TRY(load_slot(panel, slot, &equipment, error));
    SERVER_TRY(saker_model_tokenizer(slot->model, &tokenizer, error));
    budget_measure(slot, equipment, panel->limits.memory_bytes);
    empty_slot(panel, slot);
    return SAKER_OK;
}

/* The panel's life */

saker_status panel_open(expert_panel *panel, const server_models *models,
                        saker_scheduler_options limits, uint64_t *reserved, saker_error *error) {
    const experts_file *file = models->experts;
    if (!file)
        return SAKER_OK;
    panel->models = *models;
    panel->limits = limits;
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
        if (expert->slot)
            expert->slot->answers = true;
    }
    panel->router_slot = slot_for(&panel->shelf, file->router_model);
    if (panel->router_slot)
        panel->router_slot->stays = true;

    for (size_t i = 0; i < panel->shelf.count; i++)
        SERVER_TRY(survey(panel, &panel->shelf.slots[i], error));
    *reserved = models->has_budget ? budget_reserve(&panel->shelf) : 0;
    return SAKER_OK;
}

saker_status panel_equip(expert_panel *panel, saker_model *main, uint64_t *cache_bytes,
                         saker_error *error) {
    uint64_t equipment = 0;
    panel->models.main = main;
    SERVER_TRY(equip_all(panel, NULL, &equipment, error));
    if (!panel->models.has_budget)
        return SAKER_OK;
    return budget_divide(&panel->shelf, main, equipment, cache_bytes, error);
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
    bool is_default = !panel->models.has_budget && !panel->limits.memory_bytes;
    for (size_t i = 0; is_default && i < panel->shelf.count; i++)
        budget_grow_cache(&panel->shelf.slots[i], limits->memory_bytes / 2 / panel->shelf.count);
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
