/* The sequences that no reply is using, in memory and in the state folder. With a folder, a
 * sequence is saved soon after it arrives, and always before it is evicted. */
#ifndef SK_ENGINE_SCHEDULE_CACHE_H
#define SK_ENGINE_SCHEDULE_CACHE_H

#include "engine/saved.h"
#include "saker/scheduler.h"

/* Starts as {0}. */
typedef struct sk_prefix_cache {
    const saker_scheduler_options *options;
    sk_prefix_tree tree; /* of saker_sequence; a leaf is spared until it is saved */
    sk_archive *archive; /* NULL without a state folder */

    sk_saving saving;
    saker_sequence *saving_fork; /* what `saving` reads; NULL between two savings */
    bool failing;                /* the last saving failed, and a notice said so */

    uint64_t evicted_tokens, restored_tokens;
} sk_prefix_cache;

/* Borrows the options. Close the cache even if this fails. */
saker_status sk_prefix_cache_open(sk_prefix_cache *cache, saker_model *model,
                                  const saker_scheduler_options *options, saker_error *error);
void sk_prefix_cache_close(sk_prefix_cache *cache);

/* Takes the sequence over. */
void sk_prefix_cache_keep(sk_prefix_cache *cache, saker_sequence *sequence);

/* The best sequence so far from which to compute some tokens. Starts as {0}. */
typedef struct sk_source {
    const saker_sequence *sequence; /* or NULL */
    size_t ready;                   /* the length from which it can go on */
    size_t common; /* the most of the tokens that any sequence has; a recurrence may be behind */
} sk_source;

/* Offers a sequence that has the first `common` of the tokens. */
void sk_source_consider(sk_source *best, const saker_sequence *sequence, size_t common);

sk_source sk_prefix_cache_find(const sk_prefix_cache *cache, sk_prefix wanted);
size_t sk_prefix_cache_saved_length(const sk_prefix_cache *cache, sk_prefix wanted);

/* Notes that a reply starts from what the cache has of `wanted`. */
void sk_prefix_cache_touch(const sk_prefix_cache *cache, sk_prefix wanted);

/* Lengthens a prefix of `wanted` by a saved page. Returns false, with the sequence fit for use,
 * once there is no more to read. */
bool sk_prefix_cache_restore_more(sk_prefix_cache *cache, saker_sequence *sequence,
                                  sk_prefix wanted);

/* Writes one file. Returns false if everything was saved already. */
bool sk_prefix_cache_save_more(sk_prefix_cache *cache);

/* Lets go of the page that is least worth keeping, which frees nothing if a reply shares it. If
 * all that is left is unsaved, it writes a file instead. Returns false if the cache holds no
 * memory. */
bool sk_prefix_cache_evict(sk_prefix_cache *cache);

#endif
