/* Usage: walk_grammar MODEL_FOLDER
 *
 * Answers each line of standard input, a JSON object with the text of a "schema", with one line:
 * {"error"}, or a member for each of these that the request has.
 *   "texts": [...]   whether the grammar accepts each
 *   "walks": N       the texts of N random walks under the masks; null for one that did not end
 *   "forced": [...]  the ids that are forced after each of these texts
 * With "lenient" the schema is compiled leniently. With "brute_force" each mask of a walk is
 * compared with what a separate automaton says of each token, byte by byte. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "decode/grammar/automaton.h"
#include "decode/grammar/matcher.h"
#include "text/chat/conversation.h"

enum { LONGEST_WALK = 4000 };

typedef struct session {
    const saker_tokenizer *tokenizer;
    saker_tokenizer_info info;
    float *logits; /* [info.token_count] */
    saker_grammar *grammar;
    sk_grammar_matcher *matcher;
    bool brute_force;
    uint64_t random;
} session;

static uint64_t random_below(session *self, uint64_t limit) {
    return sk_mix(self->random++) % limit;
}

static saker_status mask(session *self, saker_error *error) {
    memset(self->logits, 0, (size_t)self->info.token_count * sizeof *self->logits);
    return sk_grammar_mask(self->matcher, self->logits, error);
}

static sk_state take_bytes(sk_automaton *automaton, sk_state state, sk_bytes bytes) {
    for (size_t i = 0; i < bytes.size && state != SK_DEAD; i++) {
        automaton->steps = 0;
        state = sk_automaton_take_byte(automaton, state, (uint8_t)bytes.data[i]);
    }
    return state;
}

static saker_status compare_mask(session *self, sk_bytes text, saker_error *error) {
    sk_automaton automaton = {.grammar = self->grammar};
    sk_state state =
        take_bytes(&automaton, sk_automaton_start(&automaton, self->grammar->root), text);
    saker_status status = SAKER_OK;
    for (saker_token token = 0; token < self->info.token_count && status == SAKER_OK; token++) {
        sk_bytes bytes = sk_token_bytes(self->grammar->index, token);
        bool allowed = bytes.size && take_bytes(&automaton, state, bytes) != SK_DEAD;
        for (size_t i = 0; i < self->info.end_token_count; i++)
            allowed |= token == self->info.end_tokens[i] && automaton.facts[state].may_end;
        if (allowed != isfinite(self->logits[token]))
            status = sk_fail(error, SAKER_ERROR_FORMAT, "the mask is wrong about token %d after %s",
                             token, text.data);
    }
    sk_automaton_free(&automaton);
    return status;
}

/* Draws a first byte and then a token, so that punctuation gets its turn. The longer a walk is, the
 * more it likes to close what is open. Returns -1 for an end token. */
static saker_token draw(session *self, size_t position) {
    saker_token by_byte[256];
    uint64_t counts[256] = {0}, bytes_seen = 0;
    for (saker_token token = 0; token < self->info.token_count; token++) {
        sk_bytes bytes = sk_token_bytes(self->grammar->index, token);
        if (bytes.size && isfinite(self->logits[token]) &&
            random_below(self, ++counts[(uint8_t)*bytes.data]) == 0)
            by_byte[(uint8_t)*bytes.data] = token;
    }
    if (sk_grammar_may_end(self->matcher) && random_below(self, 4) == 0)
        return -1;
    if (counts['\\'] && random_below(self, 8) == 0)
        return by_byte['\\'];
    for (const char *closer = "]}\"@.n"; *closer; closer++)
        if (counts[(uint8_t)*closer] && random_below(self, 100) < 10 + position % 80)
            return by_byte[(uint8_t)*closer];
    saker_token drawn = -1;
    for (size_t byte = 0; byte < 256; byte++)
        if (counts[byte] && random_below(self, ++bytes_seen) == 0)
            drawn = by_byte[byte];
    return drawn;
}

static saker_status take(session *self, saker_token token, sk_buffer *text, saker_error *error) {
    sk_bytes bytes = sk_token_bytes(self->grammar->index, token);
    sk_buffer_append(text, bytes.data, bytes.size);
    return sk_grammar_accept(self->matcher, token, error);
}

static saker_status take_forced(session *self, sk_buffer *text, saker_error *error) {
    sk_token_list forced = {0};
    saker_status status = sk_grammar_forced(self->matcher, &forced, error);
    for (size_t i = 0; i < forced.count && status == SAKER_OK; i++)
        status = take(self, forced.items[i], text, error);
    free(forced.items);
    return status;
}

static saker_status walk(session *self, sk_buffer *text, json_object **result, saker_error *error) {
    bool takes_forced = random_below(self, 2);
    for (size_t position = 0; position < LONGEST_WALK; position++) {
        if (takes_forced)
            SK_TRY(take_forced(self, text, error));
        SK_TRY(mask(self, error));
        if (self->brute_force)
            SK_TRY(compare_mask(self, (sk_bytes){text->data, text->size}, error));
        saker_token token = draw(self, position);
        if (token < 0) {
            *result = json_object_new_string_len(text->data, (int)text->size);
            return sk_grammar_accept(self->matcher, self->info.end_tokens[0], error);
        }
        SK_TRY(take(self, token, text, error));
    }
    return SAKER_OK;
}

typedef saker_status answer_fn(session *self, json_object *item, json_object **result,
                               saker_error *error);

static saker_status answer_walk(session *self, json_object *item, json_object **result,
                                saker_error *error) {
    (void)item;
    sk_buffer text = {0};
    sk_buffer_append_text(&text, "");
    saker_status status = walk(self, &text, result, error);
    sk_buffer_free(&text);
    return status;
}

/* SAKER_ERROR_ARGUMENT if the text leaves the grammar. */
static saker_status accept_text(session *self, json_object *item, saker_error *error) {
    sk_bytes text = sk_json_bytes(item);
    saker_prompt prompt;
    SK_TRY(saker_encode(self->tokenizer, text.data, text.size, SAKER_ENCODE_PLAIN, &prompt, error));
    saker_status status = SAKER_OK;
    for (size_t i = 0; i < prompt.count && status == SAKER_OK; i++)
        status = sk_grammar_accept(self->matcher, prompt.tokens[i], error);
    saker_prompt_clear(&prompt);
    return status;
}

static saker_status answer_text(session *self, json_object *item, json_object **result,
                                saker_error *error) {
    saker_status status = accept_text(self, item, error);
    *result = json_object_new_boolean(status == SAKER_OK && sk_grammar_may_end(self->matcher));
    return status == SAKER_ERROR_ARGUMENT ? SAKER_OK : status;
}

static saker_status answer_forced(session *self, json_object *item, json_object **result,
                                  saker_error *error) {
    SK_TRY(accept_text(self, item, error));
    sk_token_list forced = {0};
    saker_status status = sk_grammar_forced(self->matcher, &forced, error);
    *result = json_object_new_array();
    for (size_t i = 0; i < forced.count; i++)
        json_object_array_add(*result, json_object_new_int(forced.items[i]));
    free(forced.items);
    return status;
}

static saker_status answer_each(session *self, json_object *request, const char *key,
                                answer_fn *answer_one, json_object *reply, saker_error *error) {
    json_object *items = sk_json_get(request, key), *results = json_object_new_array();
    bool is_list = json_object_is_type(items, json_type_array);
    size_t count = is_list ? json_object_array_length(items) : (size_t)json_object_get_int(items);
    SK_TRY(sk_json_put(reply, key, results, error));
    for (size_t i = 0; i < count; i++) {
        json_object *item = is_list ? json_object_array_get_idx(items, i) : NULL, *result = NULL;
        sk_grammar_rewind(self->matcher, 0);
        saker_status status = answer_one(self, item, &result, error);
        json_object_array_add(results, result);
        SK_TRY(status);
    }
    return SAKER_OK;
}

static saker_status compile(session *self, json_object *request, saker_error *error) {
    sk_bytes text = sk_json_bytes(sk_json_get(request, "schema"));
    if (!sk_json_get(request, "lenient"))
        return saker_grammar_from_schema(self->tokenizer, text.data, text.size, &self->grammar,
                                         error);
    sk_schema_source source = {.lenient = true};
    SK_TRY(sk_json_parse(text, "the schema", &source.schema, error));
    sk_builder *builder;
    saker_status status = sk_builder_create(self->tokenizer, &builder, error);
    if (status == SAKER_OK)
        status = sk_builder_finish(builder, sk_build_json(builder, &source), &self->grammar, error);
    json_object_put(source.schema);
    return status;
}

static saker_status answer(session *self, json_object *request, json_object *reply,
                           saker_error *error) {
    SK_TRY(sk_json_bool(request, "brute_force", &self->brute_force, error));
    SK_TRY(compile(self, request, error));
    SK_TRY(sk_grammar_matcher_create(self->grammar, self->info.token_count, &self->matcher, error));
    SK_TRY(answer_each(self, request, "texts", answer_text, reply, error));
    SK_TRY(answer_each(self, request, "walks", answer_walk, reply, error));
    return answer_each(self, request, "forced", answer_forced, reply, error);
}

static void answer_line(const saker_tokenizer *tokenizer, const char *line) {
    session self = {.tokenizer = tokenizer, .info.size = sizeof self.info};
    saker_tokenizer_describe(tokenizer, &self.info);
    self.logits = calloc((size_t)self.info.token_count, sizeof *self.logits);
    saker_error error = {SAKER_ERROR_MEMORY, "out of memory"};
    json_object *request = NULL, *reply = json_object_new_object();
    if (!self.logits ||
        sk_json_parse((sk_bytes){line, strcspn(line, "\n")}, "request", &request, &error) ||
        answer(&self, request, reply, &error))
        json_object_object_add(reply, "error", json_object_new_string(error.message));
    puts(json_object_to_json_string_ext(reply, JSON_C_TO_STRING_PLAIN));
    fflush(stdout);
    json_object_put(request);
    json_object_put(reply);
    sk_grammar_matcher_free(self.matcher);
    saker_grammar_free(self.grammar);
    free(self.logits);
}

int main(int count, char **arguments) {
    saker_error error = {.message = "usage: walk_grammar MODEL_FOLDER"};
    saker_tokenizer *tokenizer;
    if (count != 2 || saker_tokenizer_load(arguments[1], NULL, &tokenizer, &error) != SAKER_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;)
        answer_line(tokenizer, line);
    free(line);
    saker_tokenizer_free(tokenizer);
    return 0;
}
