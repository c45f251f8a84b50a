#include "decode/checks.h"

#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/utf8.h"

#define MAX_FACTOR 1e9

static saker_status check_list(const char *name, const void *items, size_t count,
                               saker_error *error) {
    if (count && !items)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "%s is NULL, but its count is %zu", name,
                       count);
    return SAKER_OK;
}

saker_status sk_check_tokens(const char *name, saker_token_span span, int32_t vocabulary,
                             saker_error *error) {
    SK_TRY(check_list(name, span.tokens, span.count, error));
    for (size_t i = 0; i < span.count; i++)
        if (span.tokens[i] < 0 || span.tokens[i] >= vocabulary)
            return sk_fail(error, SAKER_ERROR_ARGUMENT,
                           "%s holds token %d, but the model's ids are 0 to %d", name,
                           span.tokens[i], vocabulary - 1);
    return SAKER_OK;
}

saker_status sk_check_string(const char *string, size_t most, saker_error *error) {
    size_t size = string ? strlen(string) : 0;
    if (size == 0)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "it is empty");
    if (size > most)
        return sk_fail(error, SAKER_ERROR_LIMIT, "it is longer than the limit of %zu bytes", most);
    if (sk_utf8_valid_prefix(string, size) < size)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "it is not UTF-8");
    return SAKER_OK;
}

static saker_status check_numbers(const saker_generate_options *options, saker_error *error) {
    const struct {
        const char *name;
        double value, least, most;
    } numbers[] = {
        {"max_tokens", options->max_tokens, 0, INT32_MAX},
        {"repetition_penalty", options->repetition_penalty, 0, MAX_FACTOR},
        {"temperature", options->temperature, 0, MAX_FACTOR},
        {"top_k", options->top_k, 0, INT32_MAX},
        {"top_p", options->top_p, 0, 1},
        {"min_p", options->min_p, 0, 1},
        {"rewind_tokens", options->rewind_tokens, 0, INT32_MAX},
        {"presence_penalty", options->presence_penalty, -MAX_FACTOR, MAX_FACTOR},
        {"frequency_penalty", options->frequency_penalty, -MAX_FACTOR, MAX_FACTOR},
        {"no_repeat", options->no_repeat, 0, SAKER_MAX_NO_REPEAT},
        {"top_logprobs", options->top_logprobs, 0, SAKER_MAX_TOP_LOGPROBS},
        {"ngram", options->ngram, 0, SAKER_MAX_NGRAM},
        {"draft_tokens", options->draft_tokens, 0, SAKER_MAX_DRAFT_TOKENS},
    };
    for (size_t i = 0; i < SK_COUNT(numbers); i++)
        if (!(numbers[i].value >= numbers[i].least && numbers[i].value <= numbers[i].most))
            return sk_fail(error, SAKER_ERROR_ARGUMENT, "%s must be from %.0f to %.0f",
                           numbers[i].name, numbers[i].least, numbers[i].most);
    if (options->top_logprobs && !options->logprobs && !options->prompt_logprobs)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "top_logprobs needs logprobs or prompt_logprobs");
    return SAKER_OK;
}

static saker_status check_biases(const saker_generate_options *options, int32_t vocabulary,
                                 saker_error *error) {
    SK_TRY(check_list("logit_bias", options->logit_bias, options->logit_bias_count, error));
    for (size_t i = 0; i < options->logit_bias_count; i++) {
        const saker_logit_bias *entry = &options->logit_bias[i];
        SK_TRY(
            sk_check_tokens("logit_bias", (saker_token_span){&entry->token, 1}, vocabulary, error));
        if (!(entry->bias < INFINITY))
            return sk_fail(error, SAKER_ERROR_ARGUMENT,
                           "logit_bias for token %d must be finite, or minus infinity",
                           entry->token);
    }
    return SAKER_OK;
}

static saker_status check_token_lists(const saker_generate_options *options, int32_t vocabulary,
                                      saker_error *error) {
    const struct {
        const char *name;
        saker_token_span span;
    } lists[] = {
        {"penalized_tokens", {options->penalized_tokens, options->penalized_token_count}},
        {"banned_tokens", {options->banned_tokens, options->banned_token_count}},
        {"spelled_tokens", {options->spelled_tokens, options->spelled_token_count}},
    };
    for (size_t i = 0; i < SK_COUNT(lists); i++)
        SK_TRY(sk_check_tokens(lists[i].name, lists[i].span, vocabulary, error));
    SK_TRY(
        check_list("recent_replies", options->recent_replies, options->recent_reply_count, error));
    for (size_t i = 0; i < options->recent_reply_count; i++)
        SK_TRY(sk_check_tokens("a recent reply", options->recent_replies[i], vocabulary, error));
    return SAKER_OK;
}

static saker_status check_text_options(const saker_generate_options *options, saker_error *error) {
    SK_TRY(check_list("stop", options->stop, options->stop_count, error));
    SK_TRY(
        check_list("banned_phrases", options->banned_phrases, options->banned_phrase_count, error));
    const char *needs_text = options->stop_count            ? "stop"
                             : options->banned_phrase_count ? "banned_phrases"
                             : options->grammar             ? "grammar"
                                                            : NULL;
    if (options->ids_only && needs_text)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "%s needs a tokenizer, which ids_only leaves out", needs_text);
    if (options->grammar && options->ignore_eos)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "ignore_eos cannot go with a schema or tools, whose text must end");
    return SAKER_OK;
}

saker_status sk_check_generate_options(const saker_generate_options *options, int32_t vocabulary,
                                       saker_error *error) {
    SK_TRY(check_numbers(options, error));
    SK_TRY(check_biases(options, vocabulary, error));
    SK_TRY(check_token_lists(options, vocabulary, error));
    return check_text_options(options, error);
}
