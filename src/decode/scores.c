#include "decode/scores.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

void sk_scores_free(sk_scores *scores) {
    free(scores->entries);
}

/* So that every logprob is a number that JSON can hold, whatever the model gave. */
static float made_finite(float value) {
    return value > FLT_MAX ? FLT_MAX : value >= -FLT_MAX ? value : -FLT_MAX;
}

/* A logprob is the logit less both of these, which stay apart so that neither swamps the other. */
typedef struct normalizer {
    double highest, log_sum;
} normalizer;

static normalizer normalizer_of(const float *logits, int32_t vocabulary) {
    float highest = -FLT_MAX;
    for (saker_token token = 0; token < vocabulary; token++)
        if (logits[token] > highest)
            highest = made_finite(logits[token]);
    double sum = 0;
    for (saker_token token = 0; token < vocabulary; token++)
        sum += expf(made_finite(logits[token]) - highest);
    return (normalizer){highest, log(sum)};
}

/* Fills `top` with the highest logits, by insertion. */
static void select_top(const float *logits, int32_t vocabulary, saker_alternative *top,
                       size_t count) {
    size_t filled = 0;
    for (saker_token token = 0; count && token < vocabulary; token++) {
        float logit = made_finite(logits[token]);
        if (filled == count && logit <= top[count - 1].logprob)
            continue;
        size_t place = filled < count ? filled++ : count - 1;
        for (; place > 0 && top[place - 1].logprob < logit; place--)
            top[place] = top[place - 1];
        top[place] = (saker_alternative){token, logit};
    }
}

saker_status sk_scores_add(sk_scores *scores, saker_token token, const float *logits,
                           int32_t vocabulary, saker_error *error) {
    size_t width = 1 + scores->top_count;
    if (!SK_RESERVE(scores->entries, scores->capacity, (scores->count + 1) * width))
        return sk_fail_memory(error);
    saker_alternative *row = scores->entries + scores->count++ * width;
    row[0] = (saker_alternative){token, logits ? made_finite(logits[token]) : NAN};
    if (!logits)
        return SAKER_OK;
    select_top(logits, vocabulary, row + 1, scores->top_count);
    normalizer total = normalizer_of(logits, vocabulary);
    for (size_t i = 0; i < width; i++)
        row[i].logprob = (float)fmax(row[i].logprob - total.highest - total.log_sum, -FLT_MAX);
    return SAKER_OK;
}

saker_logprob sk_scores_get(const sk_scores *scores, size_t index) {
    const saker_alternative *row = scores->entries + index * (1 + scores->top_count);
    return (saker_logprob){row->token, row->logprob, row + 1,
                           isnan(row->logprob) ? 0 : scores->top_count};
}

saker_status sk_scores_copy(const sk_scores *scores, saker_logprob **copy, saker_error *error) {
    *copy =
        calloc(scores->count + 1, sizeof **copy + scores->top_count * sizeof(saker_alternative));
    if (!*copy)
        return sk_fail_memory(error);
    saker_alternative *top = (saker_alternative *)(*copy + scores->count);
    for (size_t i = 0; i < scores->count; i++) {
        saker_logprob *entry = *copy + i;
        *entry = sk_scores_get(scores, i);
        entry->top = memcpy(top, entry->top, entry->top_count * sizeof *top);
        top += entry->top_count;
    }
    return SAKER_OK;
}
