#include "engine/schedule/cache.h"

#include <stdlib.h>

typedef struct sk_entry {
    saker_sequence *sequence;
    bool unsaved;
} sk_entry;

static void notify(const sk_prefix_cache *cache, const saker_error *reason, const char *outcome) {
    saker_error notice;
    sk_error_set(&notice, reason->status, "%s; %s", reason->message, outcome);
    if (cache->options->on_notice)
        cache->options->on_notice(cache->options->user, notice.message);
}

static void on_unusable(void *user, const saker_error *reason) {
    notify(user, reason,
           reason->status == SAKER_ERROR_FORMAT ? "it is removed" : "it is left alone");
}

saker_status sk_prefix_cache_open(sk_prefix_cache *cache, saker_model *model,
                                  const saker_scheduler_options *options, saker_error *error) {
    cache->options = options;
    if (!options->state_folder)
        return SAKER_OK;
    sk_archive_options archive = {.path = options->state_folder,
                                  .budget = options->disk_bytes,
                                  .on_unusable = on_unusable,
                                  .user = cache};
    SK_TRY(sk_archive_key(model, &(sk_timeline){0}, &archive.key, error));
    return sk_archive_open(&archive, &cache->archive, error);
}

static void free_entry(sk_prefix_cache *cache, sk_entry *entry) {
    if (!entry)
        return;
    if (cache->original == entry)
        cache->original = NULL;
    saker_sequence_free(entry->sequence);
    free(entry);
}

void sk_prefix_cache_close(sk_prefix_cache *cache) {
    for (size_t i = 0; i < cache->tree.count; i++)
        free_entry(cache, cache->tree.leaves[i].value);
    free(cache->tree.leaves);
    saker_sequence_free(cache->saving_fork);
    sk_archive_close(cache->archive);
}

void sk_prefix_cache_keep(sk_prefix_cache *cache, saker_sequence *sequence) {
    sk_entry *entry = malloc(sizeof *entry);
    if (!entry) {
        saker_sequence_free(sequence);
        return;
    }
    *entry = (sk_entry){sequence, .unsaved = cache->archive != NULL};
    free_entry(cache,
               sk_prefix_add(&cache->tree, sequence->tokens, (size_t)sequence->length, entry));
}

const saker_sequence *sk_prefix_cache_find(const sk_prefix_cache *cache, saker_token_span span,
                                           size_t *length) {
    sk_match match = sk_prefix_find(&cache->tree, span.tokens, span.count);
    *length = match.length;
    return match.leaf ? ((const sk_entry *)match.leaf->value)->sequence : NULL;
}

size_t sk_prefix_cache_saved_length(const sk_prefix_cache *cache, saker_token_span span) {
    if (!cache->archive)
        return 0;
    return sk_prefix_find(&cache->archive->records, span.tokens, span.count).length;
}

static void touch(const sk_prefix_tree *tree, saker_token_span span) {
    sk_prefix_touch(tree, sk_prefix_find(tree, span.tokens, span.count));
}

void sk_prefix_cache_touch(const sk_prefix_cache *cache, saker_token_span span) {
    touch(&cache->tree, span);
    if (cache->archive)
        touch(&cache->archive->records, span);
}

bool sk_prefix_cache_restore_more(sk_prefix_cache *cache, saker_sequence *sequence,
                                  saker_token_span span) {
    size_t held = (size_t)sequence->length;
    sk_match match = sk_prefix_find(&cache->archive->records, span.tokens, span.count);
    if (match.length > held) {
        saker_error reason;
        if (sk_load_more(cache->archive, match.leaf->value, match.length, sequence, &reason) ==
            SAKER_OK) {
            cache->restored_tokens += (size_t)sequence->length - held;
            return true;
        }
        notify(cache, &reason, "its tokens are computed again");
    }
    sk_sequence_shorten(sequence, (size_t)sequence->length);
    return false;
}

/* A full disk gets one notice, not one for each reply. */
static void end_saving(sk_prefix_cache *cache, saker_status status, const saker_error *reason) {
    if (status != SAKER_OK && !cache->failing)
        notify(cache, reason, "not all state is being saved");
    cache->failing = status != SAKER_OK;
    saker_sequence_free(cache->saving_fork);
    cache->saving_fork = NULL;
    cache->original = NULL;
}

/* A fork is saved, since the next turn may replace the entry meanwhile. */
static void start_saving(sk_prefix_cache *cache, sk_entry *entry) {
    entry->unsaved = false;
    saker_error reason;
    saker_status status = saker_sequence_fork(entry->sequence, &cache->saving_fork, &reason);
    cache->saving = (sk_saving){.archive = cache->archive, .sequence = cache->saving_fork};
    cache->original = entry;
    if (status != SAKER_OK)
        end_saving(cache, status, &reason);
}

static void continue_saving(sk_prefix_cache *cache) {
    saker_error reason;
    saker_status status = sk_save_more(&cache->saving, &reason);
    if (cache->saving.finished)
        end_saving(cache, status, &reason);
}

static void finish_saving(sk_prefix_cache *cache) {
    while (cache->saving_fork)
        continue_saving(cache);
}

static sk_entry *oldest_unsaved(const sk_prefix_tree *tree) {
    const sk_leaf *oldest = NULL;
    for (size_t i = 0; i < tree->count; i++) {
        const sk_leaf *leaf = &tree->leaves[i];
        if (((const sk_entry *)leaf->value)->unsaved &&
            (!oldest || leaf->last_use < oldest->last_use))
            oldest = leaf;
    }
    return oldest ? oldest->value : NULL;
}

bool sk_prefix_cache_save_more(sk_prefix_cache *cache) {
    if (!cache->saving_fork) {
        sk_entry *entry = cache->archive ? oldest_unsaved(&cache->tree) : NULL;
        if (!entry)
            return false;
        start_saving(cache, entry);
    }
    if (cache->saving_fork)
        continue_saving(cache);
    return true;
}

static void save_at_once(sk_prefix_cache *cache, sk_entry *entry) {
    if (entry->unsaved) {
        finish_saving(cache);
        start_saving(cache, entry);
    }
    if (cache->original == entry)
        finish_saving(cache);
}

bool sk_prefix_cache_evict(sk_prefix_cache *cache) {
    /* The fork of a replaced entry shares pages with others, which evicting those would not free.
     */
    if (cache->saving_fork && !cache->original) {
        finish_saving(cache);
        return true;
    }
    sk_leaf *leaf = sk_prefix_victim(&cache->tree);
    if (!leaf)
        return false;
    sk_entry *entry = leaf->value;
    save_at_once(cache, entry);

    size_t own = sk_prefix_own_length(&cache->tree, leaf);
    sk_sequence_shorten(entry->sequence, (sk_page_count(leaf->length) - 1) * SK_PAGE_TOKENS);
    size_t lost = leaf->length - (size_t)entry->sequence->length;
    cache->evicted_tokens += SK_MIN(lost, own);
    if (lost < own) {
        leaf->length -= lost;
    } else {
        sk_prefix_remove(&cache->tree, leaf);
        free_entry(cache, entry);
    }
    return true;
}
