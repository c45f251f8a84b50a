/* The most state that a reply can hold, known before it runs. */
#include "engine/generator.h"
#include "engine/model.h"
#include "engine/schedule/policy.h"

/* A floor trails its sequence's end by the tokens that stay cheap to rewind, and by a step's. */
enum { PAGES_PAST_A_FLOOR = (SK_DEFAULT_REWIND_TOKENS + SK_PROMPT_ROWS) / SK_PAGE_TOKENS + 1 };

uint64_t saker_model_state_needed(const saker_model *model, size_t length) {
    uint64_t bytes = model->drafter ? saker_model_state_needed(model->drafter, length) : 0;
    for (size_t i = 0; i < model->network.store_count; i++) {
        const sk_store *store = model->network.stores[i];
        uint64_t pages = sk_page_count(SK_MIN(length, (size_t)SAKER_MAX_SEQUENCE_LENGTH));
        if (store->pages_behind_floor)
            pages = SK_MIN(pages, store->pages_behind_floor + PAGES_PAST_A_FLOOR);
        bytes += store->bytes_per_sequence + pages * SK_PAGE_TOKENS * store->bytes_per_token;
    }
    return bytes;
}
