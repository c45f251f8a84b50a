/* read_reply TOKENIZER TEMPLATE: answers each line of JSON on standard input with one line.
 *
 * A request has a "conversation" or a raw "prompt", and the fields of saker_reply_options. Then:
 *
 *   "text"    is generated token by token. Gives "parts", and "accepted" if there is a grammar.
 *   "bytes"   is a list of bytes that go straight to the parser. Gives "parts".
 *   "scripts" is a list of texts that do the same. Gives "replies", each with "parts".
 *   "walks"   is a number of random replies under the grammar, which favour the texts "hints".
 *             Gives "replies", each with "text" and "parts".
 *
 * "parts" lists [name, text], with neighbours of one kind joined. The program exits with 1 if they
 * depend on how the text is cut. An answer also has the format's lists, or else "error". */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "saker/saker.h"

#include "base/hash.h"
#include "base/number.h"
#include "base/utf8.h"
#include "decode/grammar/matcher.h"
#include "text/chat/conversation.h"
#include "text/text.h"

enum { MAX_WALK = 50000 };

static saker_tokenizer *tokenizer;
static saker_tokenizer_info info = {.size = sizeof info};
static saker_generate_options generation;
static saker_reply_format *format;
static saker_error error;

static void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s (%s)\n", what, error.message);
        exit(1);
    }
}

#define MUST(call) require((call) == SAKER_OK, #call)

static json_object *new_text(const char *text, size_t size) {
    return json_object_new_string_len(size ? text : "", (int)size);
}

typedef struct record {
    json_object *parts;
    saker_reply_part part;
    size_t calls;
    sk_buffer text;
} record;

static void end_part(record *r) {
    static const char *const names[] = {"",          "reasoning", "content", "call",
                                        "arguments", "end",       "broken"};
    if (!r->part)
        return;
    json_object *pair = json_object_new_array();
    json_object_array_add(pair, json_object_new_string(names[r->part]));
    json_object_array_add(pair, new_text(r->text.data, r->text.size));
    json_object_array_add(r->parts, pair);
    sk_buffer_truncate(&r->text, 0);
}

static void on_event(void *user, const saker_reply_event *event) {
    record *r = user;
    bool ends_call = event->part >= SAKER_REPLY_CALL_END;
    require(sk_utf8_valid_prefix(event->text, event->length) == event->length, "not UTF-8");
    require(ends_call == !event->length && event->call == r->calls, "a wrong event");
    if (event->part != r->part || event->part == SAKER_REPLY_CALL_START)
        end_part(r);
    r->part = event->part;
    r->calls += ends_call;
    sk_buffer_append(&r->text, event->text, event->length);
}

static json_object *parse_in_pieces(sk_bytes text, size_t size) {
    record r = {.parts = json_object_new_array()};
    saker_reply_parser *parser;
    MUST(saker_reply_parser_create(format, on_event, &r, &parser, &error));
    for (size_t done = 0; done < text.size; done += size)
        MUST(saker_reply_parser_feed(parser, text.data + done, SK_MIN(size, text.size - done),
                                     &error));
    MUST(saker_reply_parser_finish(parser, &error));
    saker_reply_parser_free(parser);
    end_part(&r);
    sk_buffer_free(&r.text);
    return r.parts;
}

/* Pieces of one byte make every cut. */
static json_object *parse(sk_bytes text) {
    json_object *parts = parse_in_pieces(text, text.size);
    for (size_t size = 1; size <= 7; size += 3) {
        json_object *again = parse_in_pieces(text, size);
        require(json_object_equal(parts, again), "the parts depend on the cut");
        json_object_put(again);
    }
    return parts;
}

/* Adds the text that generation would give for these tokens, and its parts. */
static void add_reply(json_object *answer, const sk_token_list *tokens) {
    sk_buffer text = {0};
    sk_detokenizer state = {0};
    for (size_t i = 0; i < tokens->count; i++) {
        state.skip_special = true;
        for (size_t k = 0; k < generation.spelled_token_count; k++)
            state.skip_special &= generation.spelled_tokens[k] != tokens->items[i];
        sk_detokenize(sk_text_tokenizer(tokenizer), &state, tokens->items[i], &text);
    }
    json_object_object_add(answer, "text", new_text(text.data, text.size));
    json_object_object_add(answer, "parts", parse((sk_bytes){text.data, text.size}));
    sk_buffer_free(&text);
}

/* Appends the text's tokens. Returns false if the grammar, where there is one, refuses any. */
static bool append_text(sk_grammar_matcher *matcher, json_object *text, sk_token_list *tokens) {
    size_t start = tokens->count;
    sk_encode_input input = {.text = sk_json_bytes(text)};
    MUST(sk_tokenizer_encode(sk_text_tokenizer(tokenizer), &input, tokens, &error));
    for (size_t i = start; matcher && i < tokens->count; i++)
        if (sk_grammar_accept(matcher, tokens->items[i], NULL) != SAKER_OK)
            return false;
    return true;
}

static size_t draw(size_t bound) {
    static uint64_t count;
    return sk_mix(count++) % bound;
}

static void append_random_token(sk_grammar_matcher *matcher, float *logits, sk_token_list *tokens) {
    memset(logits, 0, (size_t)info.token_count * sizeof *logits);
    MUST(sk_grammar_mask(matcher, logits, &error));
    for (size_t i = 0; i < info.end_token_count; i++)
        logits[info.end_tokens[i]] = -INFINITY;
    saker_token chosen = -1;
    size_t seen = 0;
    for (saker_token token = 0; token < info.token_count; token++)
        if (logits[token] == 0 && !draw(++seen))
            chosen = token;
    require(chosen >= 0, "a dead end");
    MUST(sk_grammar_accept(matcher, chosen, &error));
    MUST(sk_token_list_add(tokens, chosen, &error));
}

static bool append_hint(sk_grammar_matcher *matcher, json_object *hints, sk_token_list *tokens) {
    size_t start = tokens->count, count = json_object_array_length(hints);
    for (int tries = 0; tries < 3; tries++) {
        if (append_text(matcher, json_object_array_get_idx(hints, draw(count)), tokens))
            return true;
        sk_grammar_rewind(matcher, start);
        tokens->count = start;
    }
    return false;
}

static json_object *walk(sk_grammar_matcher *matcher, json_object *hints) {
    float *logits = malloc(((size_t)info.token_count + 1) * sizeof *logits);
    require(logits, "no memory");
    sk_token_list tokens = {0};
    sk_grammar_rewind(matcher, 0);
    while (!sk_grammar_is_complete(matcher) && !(sk_grammar_may_end(matcher) && !draw(12))) {
        require(tokens.count < MAX_WALK, "a walk does not end");
        if (draw(2) || !append_hint(matcher, hints, &tokens))
            append_random_token(matcher, logits, &tokens);
    }
    json_object *reply = json_object_new_object();
    add_reply(reply, &tokens);
    free(tokens.items);
    free(logits);
    return reply;
}

static void add_scripted(json_object *answer, sk_grammar_matcher *matcher, json_object *text) {
    sk_token_list tokens = {0};
    bool accepted = append_text(matcher, text, &tokens);
    if (matcher)
        json_object_object_add(answer, "accepted",
                               json_object_new_boolean(accepted && sk_grammar_may_end(matcher)));
    add_reply(answer, &tokens);
    free(tokens.items);
}

static void add_parsed(json_object *answer, json_object *list) {
    sk_buffer bytes = {0};
    for (size_t i = 0; i < json_object_array_length(list); i++)
        sk_buffer_append(&bytes,
                         &(char){(char)json_object_get_int(json_object_array_get_idx(list, i))}, 1);
    json_object_object_add(answer, "parts", parse((sk_bytes){bytes.data, bytes.size}));
    sk_buffer_free(&bytes);
}

static void add_lists(json_object *answer) {
    json_object *tokens = json_object_new_array(), *phrases = json_object_new_array();
    for (size_t i = 0; i < generation.banned_token_count; i++)
        json_object_array_add(tokens, json_object_new_int(generation.banned_tokens[i]));
    for (size_t i = 0; i < generation.banned_phrase_count; i++)
        json_object_array_add(phrases, json_object_new_string(generation.banned_phrases[i]));
    json_object_object_add(answer, "banned_tokens", tokens);
    json_object_object_add(answer, "banned_phrases", phrases);
}

static void add_replies(json_object *request, json_object *answer) {
    sk_grammar_matcher *matcher = NULL;
    if (generation.grammar)
        MUST(sk_grammar_matcher_create(generation.grammar, info.token_count, &matcher, &error));
    if (sk_json_get(request, "text"))
        add_scripted(answer, matcher, sk_json_get(request, "text"));
    if (sk_json_get(request, "bytes"))
        add_parsed(answer, sk_json_get(request, "bytes"));
    json_object *replies = json_object_new_array();
    json_object *scripts = sk_json_get(request, "scripts");
    for (size_t i = 0; scripts && i < json_object_array_length(scripts); i++) {
        json_object *reply = json_object_new_object();
        json_object_object_add(reply, "parts",
                               parse(sk_json_bytes(json_object_array_get_idx(scripts, i))));
        json_object_array_add(replies, reply);
    }
    for (int i = 0; i < json_object_get_int(sk_json_get(request, "walks")); i++)
        json_object_array_add(replies, walk(matcher, sk_json_get(request, "hints")));
    json_object_object_add(answer, "replies", replies);
    sk_grammar_matcher_free(matcher);
}

static const char *json_text(json_object *request, const char *key, size_t *length) {
    json_object *value = sk_json_get(request, key);
    return value ? json_object_to_json_string_length(value, JSON_C_TO_STRING_PLAIN, length) : NULL;
}

static saker_status make_format(json_object *request) {
    json_object *raw = sk_json_get(request, "prompt");
    saker_reply_options options = {
        .size = sizeof options,
        .tool_choice = (saker_tool_choice)json_object_get_int(sk_json_get(request, "tool_choice")),
        .tool_name = json_object_get_string(sk_json_get(request, "tool_name")),
        .single_call = json_object_get_boolean(sk_json_get(request, "single_call")),
        .ban_tools = json_object_get_boolean(sk_json_get(request, "ban_tools")),
        .raw = raw != NULL,
    };
    options.tools = json_text(request, "tools", &options.tools_length);
    options.schema = json_text(request, "schema", &options.schema_length);
    size_t length = 0;
    const char *conversation = json_text(request, "conversation", &length);
    saker_prompt prompt;
    SK_TRY(raw ? saker_encode(tokenizer, sk_json_bytes(raw).data, sk_json_bytes(raw).size, 0,
                              &prompt, &error)
               : saker_encode_chat(tokenizer, conversation, length, &prompt, &error));
    static const char *const own_phrases[] = {"the caller's"};
    generation = (saker_generate_options){
        .size = sizeof generation, .banned_phrases = own_phrases, .banned_phrase_count = 1};
    saker_status status =
        saker_reply_format_create(tokenizer, &prompt, &options, &generation, &format, &error);
    saker_prompt_clear(&prompt);
    return status;
}

int main(int count, char **arguments) {
    require(count == 3, "usage: read_reply TOKENIZER TEMPLATE");
    saker_tokenizer_options options = {sizeof options, arguments[1], arguments[2]};
    MUST(saker_tokenizer_load(NULL, &options, &tokenizer, &error));
    saker_tokenizer_describe(tokenizer, &info);
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;) {
        json_object *request, *answer = json_object_new_object();
        MUST(sk_json_parse((sk_bytes){line, (size_t)size}, "the request", &request, &error));
        if (make_format(request) == SAKER_OK) {
            add_lists(answer);
            add_replies(request, answer);
            saker_reply_format_free(format);
        } else {
            json_object_object_add(answer, "error", json_object_new_string(error.message));
        }
        puts(json_object_to_json_string(answer));
        json_object_put(answer);
        json_object_put(request);
    }
    free(line);
    saker_tokenizer_free(tokenizer);
    return 0;
}
