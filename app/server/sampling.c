#include "server/sampling.h"

#include <stdlib.h>
#include <string.h>

#include "server/random.h"
#include "server/service.h"
#include "server/tokens.h"

/* Fields of other servers that would change the result, each with the number that turns it off. */
static const struct {
    const char *name;
    double off;
} foreign_fields[] = {
    {"grammar", 0},
    {"json_schema", 0},
    {"guided_json", 0},
    {"guided_regex", 0},
    {"guided_choice", 0},
    {"guided_grammar", 0},
    {"structured_outputs", 0},
    {"allowed_token_ids", 0},
    {"bad_words", 0},
    {"stop_token_ids", 0},
    {"min_tokens", 0},
    {"n_predict", -1},
    {"use_beam_search", 0},
    {"include_stop_str_in_output", 0},
    {"typical_p", 1},
    {"top_a", 0},
    {"mirostat", 0},
    {"dynatemp_range", 0},
    {"dry_multiplier", 0},
    {"xtc_probability", 0},
    {"chat_template", 0},
    {"truncate_prompt_tokens", 0},
};

static bool is_off(server_field field, double off) {
    switch (json_object_get_type(field.json)) {
    case json_type_null: return true;
    case json_type_string: return field_equals(field, "");
    case json_type_array: return field_count(field, SIZE_MAX) == 0;
    case json_type_object: return json_object_object_length(field.json) == 0;
    default: return json_object_get_double(field.json) == off;
    }
}

static void refuse_foreign_fields(server_field body) {
    for (size_t i = 0; i < sizeof foreign_fields / sizeof *foreign_fields; i++) {
        server_field field = field_get(body, foreign_fields[i].name);
        if (!is_off(field, foreign_fields[i].off))
            field_refuse(field);
    }
}

/* Reads a string, or a list of them. Empty ones are left out. */
static const char *const *read_strings(http_exchange *exchange, server_field field, size_t most,
                                       size_t most_bytes, size_t *count) {
    bool single = field_is(field, json_type_string);
    if (field.json && !single && !field_is(field, json_type_array))
        field_fail(field, "must be a string or a list of strings");
    size_t given = single ? 1 : field_count(field, most);
    const char **strings = given ? http_allocate(exchange, given, sizeof *strings) : NULL;
    *count = 0;
    for (size_t i = 0; strings && i < given; i++) {
        server_field item = single ? field : field_item(field, i);
        const char *string = field_string(item, "");
        if (strlen(string) > most_bytes)
            field_fail(item, "must have at most %zu bytes", most_bytes);
        if (*string)
            strings[(*count)++] = string;
    }
    return strings;
}

void sampling_read_limit(server_field limit, int32_t least, server_sampling *sampling) {
    if (!limit.json)
        return;
    bool is_none = field_is(limit, json_type_int) && json_object_get_int64(limit.json) == -1;
    int64_t count = is_none ? INT64_MAX : field_integer(limit, least, INT64_MAX, 1);
    sampling->options.max_tokens = count < INT32_MAX ? (int32_t)count : INT32_MAX;
    sampling->options.prompt_only = count == 0;
}

void sampling_read_stop(http_exchange *exchange, server_field stop, server_sampling *sampling) {
    sampling->options.stop = read_strings(exchange, stop, SAKER_MAX_STOP_STRINGS,
                                          SAKER_MAX_STOP_BYTES, &sampling->options.stop_count);
}

static void read_logit_bias(http_exchange *exchange, server_field biases,
                            saker_generate_options *options) {
    if (!field_object(biases))
        return;
    int32_t vocabulary = http_model(exchange)->vocabulary;
    saker_logit_bias *list =
        http_allocate(exchange, (size_t)json_object_object_length(biases.json), sizeof *list);
    if (!list)
        return;
    options->logit_bias = list;
    json_object_object_foreach(biases.json, key, value) {
        long token = *key && !key[strspn(key, "0123456789")] ? strtol(key, NULL, 10) : -1;
        if (token < 0 || token >= vocabulary)
            field_fail(biases, "must have token ids from 0 to %d as keys", vocabulary - 1);
        else if (value)
            list[options->logit_bias_count++] = (saker_logit_bias){
                (saker_token)token, (float)field_number(field_get(biases, key), -100, 100, 0)};
    }
}

static void read_penalties(http_exchange *exchange, saker_generate_options *options) {
    server_field body = http_body(exchange);
    options->presence_penalty = field_number(field_get(body, "presence_penalty"), -2, 2, 0);
    options->frequency_penalty = field_number(field_get(body, "frequency_penalty"), -2, 2, 0);
    options->repetition_penalty =
        field_number(field_get(body, "repetition_penalty"), 0, 100,
                     field_number(field_get(body, "repeat_penalty"), 0, 100, 1));
    saker_token_span penalized = tokens_read(exchange, field_get(body, "penalized_tokens"));
    options->penalized_tokens = penalized.tokens;
    options->penalized_token_count = penalized.count;
    options->no_repeat =
        (int32_t)field_integer(field_get(body, "no_repeat"), 0, SAKER_MAX_NO_REPEAT, 0);
}

static void read_randomness(server_field body, int64_t seed, saker_generate_options *options) {
    options->temperature = field_number(field_get(body, "temperature"), 0, 100, 1);
    options->min_p = field_number(field_get(body, "min_p"), 0, 1, 0);
    options->top_p = field_number(field_get(body, "top_p"), 0, 1, 1);
    int64_t top_k = field_integer(field_get(body, "top_k"), -1, INT32_MAX, 0);
    options->top_k = top_k < 0 ? 0 : (int32_t)top_k;
    if (options->top_p == 0) /* which to the library means off */
        options->temperature = 0;

    seed = field_integer(field_get(body, "seed"), INT64_MIN, INT64_MAX, seed);
    options->seed = (uint64_t)seed;
    if (seed == -1)
        random_fill(&options->seed, sizeof options->seed, body.fault);
}

server_sampling sampling_read(http_exchange *exchange) {
    server_field body = http_body(exchange);
    server_sampling sampling = {.options.size = sizeof sampling.options, .choices = 1};
    saker_generate_options *options = &sampling.options;
    options->ngram = http_service(exchange)->ngram;
    options->skip = http_service(exchange)->skip;
    options->draft_tokens = http_service(exchange)->draft_tokens;
    refuse_foreign_fields(body);
    choice_take_named(exchange); /* token ids are those of its model */
    read_randomness(body, http_service(exchange)->seed, options);
    read_penalties(exchange, options);
    read_logit_bias(exchange, field_get(body, "logit_bias"), options);
    options->banned_phrases =
        read_strings(exchange, field_get(body, "banned_phrases"), SAKER_MAX_BANNED_PHRASES,
                     SAKER_MAX_PHRASE_BYTES, &options->banned_phrase_count);
    options->ignore_eos = field_bool(field_get(body, "ignore_eos"), false);
    sampling.ban_tools = field_bool(field_get(body, "ban_tools"), false);
    return sampling;
}

static void release_format(void *format) {
    saker_reply_format_free(format);
}

const saker_reply_format *sampling_enforce(http_exchange *exchange, server_sampling *sampling,
                                           const saker_prompt *prompt, saker_reply_options options,
                                           const char *field) {
    if (http_fault(exchange)->status)
        return NULL;
    options.size = sizeof options;
    options.ban_tools = sampling->ban_tools;
    saker_reply_format *format = NULL;
    saker_error error;
    fault_check(http_fault(exchange),
                saker_reply_format_create(http_model(exchange)->tokenizer, prompt, &options,
                                          &sampling->options, &format, &error),
                &error, field);
    return http_keep(exchange, format, release_format);
}
