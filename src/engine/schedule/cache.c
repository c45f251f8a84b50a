#include "engine/schedule/cache.h"

#include <stdlib.h>

static void notify(void *user, const saker_error *reason, const char *outcome) {
    const sk_prefix_cache *cache = user;
    saker_error notice;
    sk_error_set(&notice, reason->status, "%s; %s", reason->message, outcome);
    if (cache->options->on_notice)
        cache->options->on_notice(cache->options->user, notice.message);
}

saker_status sk_prefix_cache_open(sk_prefix_cache *cache, saker_model *model,
                                  const saker_scheduler_options *options, saker_error *error) {
    cache->options = options;
    if (!options->state_folder)
        return SAKER_OK;
    sk_archive_options archive = {.path = options->state_folder,
                                  .budget = options->disk_bytes,
                                  .on_unusable = notify,
                                  .user = cache};
    SK_TRY(sk_archive_key(model, &(sk_timeline){0}, &archive.key, error));
    return sk_archive_open(&archive, &cache->archive, error);
}

void sk_prefix_cache_close(sk_prefix_cache *cache) {
    for (size_t i = 0; i < cache->tree.count; i++)
        saker_sequence_free(cache->tree.leaves[i].value);
    free(cache->tree.leaves);
    saker_sequence_free(cache->saving_fork);
    sk_archive_close(cache->archive);
}

/* The leaf with just the tokens of `sequence`, or NULL. */
static sk_leaf *leaf_like(const sk_prefix_cache *cache, const saker_sequence *sequence) {
    size_t length = (size_t)sequence->length;
    sk_match match = sk_prefix_find(&cache->tree, sk_sequence_prefix(sequence));
    return match.leaf && match.length == length && match.leaf->length == length ? match.leaf : NULL;
}

void sk_prefix_cache_keep(sk_prefix_cache *cache, saker_sequence *sequence) {
    saker_sequence *needless = sk_prefix_add(&cache->tree, sk_sequence_prefix(sequence), sequence);
    sk_leaf *leaf = needless == sequence ? NULL : leaf_like(cache, sequence);
    if (leaf)
        leaf->spared = cache->archive != NULL;
    saker_sequence_free(needless);
}

void sk_source_consider(sk_source *best, const saker_sequence *sequence, size_t common) {
    size_t ready = common > best->ready ? sk_sequence_resume_point(sequence, common) : 0;
    best->common = SK_MAX(best->common, common);
    if (ready > best->ready)
        *best = (sk_source){sequence, ready, best->common};
}

/* Goes outwards from the longest match, for as long as a leaf has more in common than is ready. */
sk_source sk_prefix_cache_find(const sk_prefix_cache *cache, sk_prefix wanted) {
    const sk_leaf *first = cache->tree.leaves;
    sk_match match = sk_prefix_find(&cache->tree, wanted);
    sk_source best = {0};
    size_t common = match.length;
    for (const sk_leaf *leaf = match.leaf; common > best.ready; leaf--) {
        sk_source_consider(&best, leaf->value, common);
        if (leaf == first)
            break;
        common = SK_MIN(common, leaf->branch);
    }
    common = match.length;
    for (const sk_leaf *leaf = match.leaf;
         common > best.ready && ++leaf < first + cache->tree.count;) {
        common = SK_MIN(common, leaf->branch);
        sk_source_consider(&best, leaf->value, common);
    }
    return best;
}

size_t sk_prefix_cache_saved_length(const sk_prefix_cache *cache, sk_prefix wanted) {
    if (!cache->archive)
        return 0;
    return sk_prefix_find(&cache->archive->records, wanted).length;
}

static void touch(const sk_prefix_tree *tree, sk_prefix wanted) {
    sk_prefix_touch(tree, sk_prefix_find(tree, wanted));
}

void sk_prefix_cache_touch(const sk_prefix_cache *cache, sk_prefix wanted) {
    touch(&cache->tree, wanted);
    if (cache->archive)
        touch(&cache->archive->records, wanted);
}

bool sk_prefix_cache_restore_more(sk_prefix_cache *cache, saker_sequence *sequence,
                                  sk_prefix wanted) {
    size_t held = (size_t)sequence->length;
    sk_match match = sk_prefix_find(&cache->archive->records, wanted);
    if (match.length > held) {
        saker_error reason;
        size_t ready = sk_sequence_resume_point(sequence, held);
        if (sk_load_more(cache->archive, match.leaf->value, match.length, sequence, &reason) ==
            SAKER_OK) {
            size_t now_ready = sk_sequence_resume_point(sequence, (size_t)sequence->length);
            cache->restored_tokens += now_ready - SK_MIN(ready, now_ready);
            return true;
        }
        notify(cache, &reason, "its tokens are computed again");
    }
    size_t common = (size_t)sequence->length;
    sk_sequence_shorten(sequence, common);
    if ((size_t)sequence->length < common)
        sk_sequence_mark(sequence, common);
    return false;
}

/* A full disk gets one notice, not one for each reply. */
static void end_saving(sk_prefix_cache *cache, sk_leaf *leaf, const saker_error *outcome) {
    if (outcome->status != SAKER_OK && !cache->failing)
        notify(cache, outcome, "not all state is being saved");
    cache->failing = outcome->status != SAKER_OK;
    if (leaf)
        leaf->spared = false;
    saker_sequence_free(cache->saving_fork);
    cache->saving_fork = NULL;
}

static sk_leaf *oldest_unsaved(const sk_prefix_tree *tree) {
    sk_leaf *oldest = NULL;
    for (size_t i = 0; i < tree->count; i++)
        if (tree->leaves[i].spared && (!oldest || tree->leaves[i].last_use < oldest->last_use))
            oldest = &tree->leaves[i];
    return oldest;
}

bool sk_prefix_cache_save_more(sk_prefix_cache *cache) {
    saker_error outcome = {0};
    if (!cache->saving_fork) {
        sk_leaf *leaf = oldest_unsaved(&cache->tree);
        if (!leaf)
            return false;
        /* A fork is saved, since the next turn may replace the leaf meanwhile. */
        if (saker_sequence_fork(leaf->value, &cache->saving_fork, &outcome) != SAKER_OK) {
            end_saving(cache, leaf, &outcome);
            return true;
        }
        cache->saving = (sk_saving){.archive = cache->archive, .sequence = cache->saving_fork};
    }
    sk_save_more(&cache->saving, &outcome);
    if (cache->saving.finished)
        end_saving(cache, leaf_like(cache, cache->saving_fork), &outcome);
    return true;
}

bool sk_prefix_cache_evict(sk_prefix_cache *cache) {
    sk_leaf *leaf = sk_prefix_victim(&cache->tree);
    if (!leaf || leaf->spared)
        return sk_prefix_cache_save_more(cache);
    saker_sequence *sequence = leaf->value;
    size_t own = sk_prefix_own_length(&cache->tree, leaf);
    sk_sequence_shorten(sequence, (sk_page_count(leaf->length) - 1) * SK_PAGE_TOKENS);
    size_t lost = leaf->length - (size_t)sequence->length;
    cache->evicted_tokens += SK_MIN(lost, own);
    if (lost < own) {
        leaf->length -= lost;
    } else {
        sk_prefix_remove(&cache->tree, leaf);
        saker_sequence_free(sequence);
    }
    return true;
}
