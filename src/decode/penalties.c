#include "decode/penalties.h"

#include <math.h>

#include "base/error.h"

static saker_status copy_biases(sk_penalties *penalties, const saker_generate_options *options,
                                sk_arena *arena, saker_error *error) {
    size_t count = options->logit_bias_count + options->banned_token_count;
    penalties->biases = sk_arena_alloc(arena, count, sizeof *penalties->biases);
    if (!penalties->biases)
        return sk_fail_memory(error);
    for (size_t i = 0; i < options->logit_bias_count; i++)
        penalties->biases[penalties->bias_count++] = options->logit_bias[i];
    for (size_t i = 0; i < options->banned_token_count; i++)
        penalties->biases[penalties->bias_count++] =
            (saker_logit_bias){options->banned_tokens[i], -INFINITY};
    return SAKER_OK;
}

static void mark_as_used(sk_penalties *penalties, const saker_token *tokens, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!penalties->used_before[tokens[i]])
            penalties->used[penalties->used_count++] = tokens[i];
        penalties->used_before[tokens[i]] = true;
    }
}

saker_status sk_penalties_init(sk_penalties *penalties, const saker_generate_options *options,
                               saker_token_span prompt, int32_t vocabulary, sk_arena *arena,
                               saker_error *error) {
    float repetition = (float)options->repetition_penalty;
    *penalties = (sk_penalties){.repetition = repetition == 0 ? 1 : repetition,
                                .presence = (float)options->presence_penalty,
                                .frequency = (float)options->frequency_penalty};
    SK_TRY(copy_biases(penalties, options, arena, error));
    if (penalties->repetition == 1 && penalties->presence == 0 && penalties->frequency == 0)
        return SAKER_OK;

    penalties->used = sk_arena_alloc(arena, vocabulary, sizeof *penalties->used);
    penalties->used_before = sk_arena_alloc(arena, vocabulary, sizeof *penalties->used_before);
    penalties->reply_uses = sk_arena_alloc(arena, vocabulary, sizeof *penalties->reply_uses);
    if (!penalties->used || !penalties->used_before || !penalties->reply_uses)
        return sk_fail_memory(error);
    mark_as_used(penalties, prompt.tokens, prompt.count);
    mark_as_used(penalties, options->penalized_tokens, options->penalized_token_count);
    return SAKER_OK;
}

void sk_penalties_remember(sk_penalties *penalties, saker_token token) {
    if (penalties->used && penalties->reply_uses[token]++ == 0 && !penalties->used_before[token])
        penalties->used[penalties->used_count++] = token;
}

void sk_penalties_forget(sk_penalties *penalties, saker_token token) {
    if (penalties->used && --penalties->reply_uses[token] == 0 && !penalties->used_before[token])
        penalties->used_count--;
}

void sk_penalties_apply(const sk_penalties *penalties, float *logits) {
    for (size_t i = 0; i < penalties->bias_count; i++)
        logits[penalties->biases[i].token] += penalties->biases[i].bias;
    for (size_t i = 0; i < penalties->used_count; i++) {
        float *logit = &logits[penalties->used[i]];
        *logit = *logit < 0 ? *logit * penalties->repetition : *logit / penalties->repetition;
        uint32_t uses = penalties->reply_uses[penalties->used[i]];
        if (uses)
            *logit -= penalties->presence + penalties->frequency * (float)uses;
    }
}

bool sk_penalties_forbid(const sk_penalties *penalties, saker_token token) {
    for (size_t i = 0; i < penalties->bias_count; i++)
        if (penalties->biases[i].token == token && isinf(penalties->biases[i].bias))
            return true;
    return false;
}
