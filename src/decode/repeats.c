#include "decode/repeats.h"

#include <math.h>

#include "base/error.h"

saker_status sk_repeats_init(sk_repeats *repeats, const saker_generate_options *options,
                             sk_arena *arena, saker_error *error) {
    *repeats = (sk_repeats){.length = (size_t)options->no_repeat};
    if (!repeats->length)
        return SAKER_OK;
    repeats->replies = sk_arena_alloc(arena, options->recent_reply_count, sizeof *repeats->replies);
    if (!repeats->replies)
        return sk_fail_memory(error);
    for (size_t i = 0; i < options->recent_reply_count; i++) {
        saker_token_span reply = options->recent_replies[i];
        if (reply.count < repeats->length)
            continue;
        const void *copy = sk_arena_copy(arena, reply.tokens, reply.count * sizeof *reply.tokens);
        if (!copy)
            return sk_fail_memory(error);
        repeats->replies[repeats->reply_count++] = (saker_token_span){copy, reply.count};
    }
    return SAKER_OK;
}

/* Forbids each token that follows `context` somewhere in `source`. */
static void forbid_followers(saker_token_span context, saker_token_span source, float *logits) {
    for (size_t start = 0; start + context.count < source.count; start++) {
        size_t equal = 0;
        while (equal < context.count && source.tokens[start + equal] == context.tokens[equal])
            equal++;
        if (equal == context.count)
            logits[source.tokens[start + equal]] = -INFINITY;
    }
}

void sk_repeats_apply(const sk_repeats *repeats, saker_token_span reply, float *logits) {
    if (!repeats->length || reply.count + 1 < repeats->length)
        return;
    saker_token_span context = {reply.tokens + reply.count + 1 - repeats->length,
                                repeats->length - 1};
    forbid_followers(context, reply, logits);
    for (size_t i = 0; i < repeats->reply_count; i++)
        forbid_followers(context, repeats->replies[i], logits);
}
