#include "toy_model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/utf8.h"
#include "scratch_folder.h"

const char *toy_fixture = FIXTURES "/llama";
saker_model *toy_model;
const saker_tokenizer *toy_tokenizer;

/* By id. The fixture's config makes 2 the end token. */
// clang-format off
static const char *const pieces[] = {
    "<pad>", "<mark>", "<end>",
    "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p", "q", "r", "s",
    "t", "u", "v", "w", "x", "y", "z", "A", "B", " ", "ab", "ba", "aB", "abc", " a", "b ", "cc",
    "We", " del", "ve", " DEL", "VE", " delve", " dig", " in", "very", " bad", " good",
    "\"", "{", "}", "[", "]", ":", ",", "0", "1", "\":", "\",",
    "\xf0\x9f", "\xa6", "\x99", "\x9a", "a\xf0", "\x9f", "\xc3", "ß", "SS", "Σ", "ς",
    "\n", "  ",
};
// clang-format on

/* The spelling that byte-level tokenizers give a byte, escaped for JSON. */
static void spell_byte(sk_buffer *json, unsigned byte) {
    unsigned point = byte <= ' '                    ? 0x100 + byte
                     : byte >= 0x7f && byte <= 0xa0 ? 0x121 + byte - 0x7f
                     : byte == 0xad                 ? 0x143
                                                    : byte;
    sk_buffer_printf(json, "\\u%04x", point);
}

static void write_tokenizer(void) {
    sk_buffer json = {0};
    sk_buffer_append_text(&json, "{\"added_tokens\": [");
    for (int id = 0; id <= TOY_END; id++)
        sk_buffer_printf(&json, "%s{\"id\": %d, \"content\": \"%s\", \"special\": true}",
                         id ? "," : "", id, pieces[id]);
    sk_buffer_append_text(&json, "], \"decoder\": {\"type\": \"ByteLevel\"}, \"pre_tokenizer\":"
                                 " {\"type\": \"ByteLevel\", \"add_prefix_space\": false},"
                                 " \"model\": {\"type\": \"BPE\", \"merges\": [], \"vocab\": {");
    for (size_t id = 0; id < SK_COUNT(pieces); id++) {
        sk_buffer_append_text(&json, id ? ",\"" : "\"");
        for (const char *byte = pieces[id]; *byte; byte++)
            spell_byte(&json, (unsigned char)*byte);
        sk_buffer_printf(&json, "\": %zu", id);
    }
    sk_buffer_append_text(&json, "}}}");
    write_text("tokenizer.json", json.data);
    sk_buffer_free(&json);
}

int load_toy_model(void **state) {
    enter_scratch(state);
    write_tokenizer();
    saker_model_options options = {
        .size = sizeof options, .threads = 1, .exact = true, .tokenizer_file = "tokenizer.json"};
    assert_ok(saker_model_load(toy_fixture, &options, &toy_model, &test_error));
    assert_ok(saker_model_tokenizer(toy_model, &toy_tokenizer, &test_error));
    return 0;
}

int unload_toy_model(void **state) {
    saker_model_free(toy_model);
    return leave_scratch(state);
}

static saker_token find_piece(const char *piece, size_t size) {
    for (size_t id = 0; id < SK_COUNT(pieces); id++)
        if (strlen(pieces[id]) == size && memcmp(pieces[id], piece, size) == 0)
            return (saker_token)id;
    fail_msg("no token is spelled '%.*s'", (int)size, piece);
    return 0;
}

saker_token toy_token(const char *piece) {
    return find_piece(piece, strlen(piece));
}

saker_sequence *toy_sequence(int32_t window) {
    saker_sequence_options options = {sizeof options, .window = window,
                                      .sink_tokens = window ? 4 : 0};
    saker_sequence *sequence;
    assert_ok(saker_sequence_create(toy_model, &options, &sequence, &test_error));
    return sequence;
}

/* The token with which `wish` goes on after `reply`, or -1. */
static saker_token wished_token(const char *wish, const saker_token *reply, size_t count) {
    for (size_t i = 0; *wish; i++) {
        size_t size = strcspn(wish, "|");
        saker_token token = find_piece(wish, size);
        if (i == count)
            return token;
        if (token != reply[i])
            break;
        wish += size + (wish[size] == '|');
    }
    return -1;
}

static void keep_only(const char *const *allowed, float *logits) {
    bool kept[TOY_VOCABULARY] = {0};
    for (; *allowed; allowed++)
        kept[toy_token(*allowed)] = true;
    for (saker_token token = 0; token < TOY_VOCABULARY; token++)
        if (!kept[token])
            logits[token] = -INFINITY;
}

static void write_logits(void *user, const saker_token *tokens, size_t count, float *logits) {
    toy_script *script = user;
    script->choices++;
    uint64_t hash = sk_hash(script->seed, tokens, count * sizeof *tokens);
    for (saker_token token = 0; token < TOY_VOCABULARY; token++)
        logits[token] = script->wishes ? (float)(token == TOY_END)
                                       : (float)(sk_mix(hash + (uint64_t)token) % 4096) / 1024;
    for (int rank = 0; script->wishes && script->wishes[rank]; rank++) {
        saker_token token = wished_token(script->wishes[rank], tokens + 1, count - 1);
        if (token >= 0)
            logits[token] = fmaxf(logits[token], (float)(100 - rank));
    }
    if (script->pieces)
        keep_only(script->pieces, logits);
}

static bool record_token(void *user, saker_token token, const char *text, size_t length) {
    toy_script *script = user;
    assert_int_equal(sk_utf8_valid_prefix(text, length), length);
    sk_buffer_append(&script->text, text, length);
    if (token >= 0)
        sk_buffer_append(&script->tokens, &token, sizeof token);
    return script->cancel_after && script->tokens.size == script->cancel_after * sizeof token;
}

static void record_logprob(void *user, const saker_logprob *logprob, bool in_prompt) {
    toy_script *script = user;
    if (in_prompt)
        return;
    assert_int_equal(script->logprobs.size / sizeof(float),
                     script->tokens.size / sizeof(saker_token));
    sk_buffer_append(&script->logprobs, &logprob->logprob, sizeof(float));
}

saker_generate_options toy_options(toy_script *script, saker_generate_options options) {
    options.size = sizeof options;
    options.on_logits = write_logits;
    options.on_token = record_token;
    options.on_logprob = record_logprob;
    options.user = script;
    return options;
}

static void free_records(toy_script *script) {
    sk_buffer_free(&script->text);
    sk_buffer_free(&script->tokens);
    sk_buffer_free(&script->logprobs);
}

void check_stream(toy_script *script, const saker_generation *reply) {
    assert_string_equal(script->text.data ? script->text.data : "", reply->text);
    assert_int_equal(script->tokens.size, reply->count * sizeof *reply->tokens);
    assert_memory_equal(script->tokens.data, reply->tokens, script->tokens.size);
    assert_int_equal(script->logprobs.size, reply->logprobs ? reply->count * sizeof(float) : 0);
    for (size_t i = 0; reply->logprobs && i < reply->count; i++)
        assert_memory_equal(script->logprobs.data + i * sizeof(float), &reply->logprobs[i].logprob,
                            sizeof(float));
    free_records(script);
}

saker_status toy_generate(toy_script *script, saker_generate_options options,
                          saker_generation *reply) {
    options = toy_options(script, options);
    *reply = (saker_generation){.size = sizeof *reply};
    saker_sequence *sequence = toy_sequence(0);
    saker_status status =
        saker_generate(sequence, &(saker_token){TOY_PAD}, 1, &options, reply, &test_error);
    saker_sequence_free(sequence);
    if (status == SAKER_OK)
        check_stream(script, reply);
    free_records(script);
    return status;
}

void check_toy_text(toy_script script, saker_generate_options options, const char *text) {
    saker_generation reply;
    assert_ok(toy_generate(&script, options, &reply));
    assert_string_equal(reply.text, text);
    saker_generation_clear(&reply);
}

static void check_same_logprobs(const saker_logprob *actual, const saker_logprob *expected,
                                size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(actual[i].token, expected[i].token);
        assert_memory_equal(&actual[i].logprob, &expected[i].logprob, sizeof(float));
        assert_int_equal(actual[i].top_count, expected[i].top_count);
        assert_memory_equal(actual[i].top, expected[i].top,
                            actual[i].top_count * sizeof *actual[i].top);
    }
}

void check_toy_logprobs(const saker_generation *reply, int32_t window) {
    saker_token *tokens = calloc(1 + reply->count, sizeof *tokens);
    memcpy(tokens + 1, reply->tokens, reply->count * sizeof *tokens);
    saker_generate_options options = {.size = sizeof options,
                                      .prompt_logprobs = true,
                                      .prompt_only = true,
                                      .top_logprobs = (int32_t)reply->logprobs->top_count};
    saker_generation scored = {.size = sizeof scored};
    saker_sequence *sequence = toy_sequence(window);
    assert_ok(saker_generate(sequence, tokens, 1 + reply->count, &options, &scored, &test_error));
    check_same_logprobs(reply->logprobs, scored.prompt_logprobs + 1, reply->count);
    saker_sequence_free(sequence);
    saker_generation_clear(&scored);
    free(tokens);
}

void check_same_reply(const saker_generation *actual, const saker_generation *expected) {
    assert_string_equal(actual->text, expected->text);
    assert_int_equal(actual->finish, expected->finish);
    assert_int_equal(actual->count, expected->count);
    assert_memory_equal(actual->tokens, expected->tokens, actual->count * sizeof *actual->tokens);
    if (expected->logprobs)
        check_same_logprobs(actual->logprobs, expected->logprobs, expected->count);
    if (expected->prompt_logprobs)
        check_same_logprobs(actual->prompt_logprobs, expected->prompt_logprobs,
                            expected->prompt_tokens);
}
