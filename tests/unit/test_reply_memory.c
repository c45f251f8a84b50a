/* Fails each of the library's allocations in turn, on the way from a conversation to its call. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

#include "decode/grammar/matcher.h"
#include "failing_allocations.h"
#include "scratch_folder.h"
#include "text/text.h"
#include "text/tokenizer/token_index.h"

static const char tools[] =
    "[{\"name\": \"f\", \"parameters\": {\"additionalProperties\": {\"type\": \"null\"},"
    "\"properties\": {\"a\": {\"enum\": [\"1\", 2]}, \"b\": {\"pattern\": \"^(?!y)\\\\w$\","
    "\"items\": {\"$ref\": \"#/properties/b\"}, \"required\": [\"c\"]}}}}]";
static const char conversation[] =
    "{\"tools\": [{}], \"messages\": [{\"role\": \"system\", \"content\": [{\"text\": \"a\"}]},"
    "{\"role\": \"user\", \"content\": \"b\"}, {\"role\": \"system\", \"content\": \"c\"}]}";

enum { VOCABULARY = 126 };

static saker_tokenizer *tokenizer;
static saker_prompt reply;
static char parts[256];

static void record(void *user, const saker_reply_event *event) {
    (void)user;
    assert_true(strlen(parts) + event->length < sizeof parts);
    strncat(parts, event->text, event->length);
}

static saker_status generate(const saker_grammar *grammar) {
    float logits[VOCABULARY];
    sk_grammar_matcher *matcher;
    sk_token_list forced = {0};
    saker_status status = sk_grammar_matcher_create(grammar, VOCABULARY, &matcher, NULL);
    for (size_t i = 0; status == SAKER_OK && i < reply.count; i++) {
        if (i % 16 == 0)
            status = sk_grammar_mask(matcher, logits, NULL);
        else if (i % 16 == 1)
            status = sk_grammar_forced(matcher, &forced, NULL);
        if (status == SAKER_OK)
            status = sk_grammar_accept(matcher, reply.tokens[i], NULL);
    }
    free(forced.items);
    sk_grammar_matcher_free(matcher);
    return status;
}

static saker_status parse(const saker_reply_format *format) {
    saker_reply_parser *parser;
    SK_TRY(saker_reply_parser_create(format, record, NULL, &parser, NULL));
    saker_status status = saker_reply_parser_feed(parser, reply.text, reply.length, NULL);
    if (status == SAKER_OK)
        status = saker_reply_parser_finish(parser, NULL);
    saker_reply_parser_free(parser);
    return status;
}

static saker_status answer(void) {
    saker_prompt prompt;
    SK_TRY(saker_encode_chat(tokenizer, conversation, strlen(conversation), &prompt, NULL));
    saker_reply_options options = {.size = sizeof options, tools, strlen(tools)};
    saker_generate_options generation = {.size = sizeof generation};
    saker_reply_format *format;
    saker_status status =
        saker_reply_format_create(tokenizer, &prompt, &options, &generation, &format, NULL);
    saker_prompt_clear(&prompt);
    parts[0] = '\0';
    if (status == SAKER_OK)
        status = generate(generation.grammar);
    if (status == SAKER_OK)
        status = parse(format);
    if (status == SAKER_OK)
        assert_string_equal(parts, "So.f{\"b\": [[3]], \"a\": \"1\"}");
    saker_reply_format_free(format);
    return status;
}

/* Only the first success allocates, so each failure is met before it. */
static saker_status index_vocabulary(void) {
    return sk_tokenizer_index(sk_text_tokenizer(tokenizer), &(const sk_token_index *){NULL}, NULL);
}

static void starve(saker_status (*work)(void)) {
    for (failing = 1;; failing++) {
        allocations = 0;
        saker_status status = work();
        if (status != (allocations < failing ? SAKER_OK : SAKER_ERROR_MEMORY))
            fail_msg("status %d with allocation %zu failing", status, failing);
        if (allocations < failing)
            break;
    }
    assert_true(failing > 5);
    failing = 0;
}

/* One token for each character. */
static void write_tokenizer(void) {
    sk_buffer json = {0};
    sk_buffer_append_text(&json,
                          "{\"decoder\": {\"type\": \"Fuse\"}, \"model\": {\"type\": \"BPE\","
                          "\"unk_token\": \"?\", \"merges\": [], \"vocab\": {");
    for (int id = 0; id < VOCABULARY; id++)
        sk_buffer_printf(&json, "%s\"\\u%04x\": %d", id ? "," : "", id + 1, id);
    sk_buffer_append_text(&json, "}}}");
    write_text("tokenizer.json", json.data);
    sk_buffer_free(&json);
}

/* `signs` make the template one of a family's. */
static void check_call(const char *signs, const char *call) {
    sk_buffer source = {0};
    sk_buffer_printf(&source, "{{ tools }}{{ messages[0].content }}</think>.%s", signs);
    write_text("template.jinja", source.data);
    sk_buffer_free(&source);
    write_tokenizer();
    setenv("SAKER_CACHE", "cache", 1);
    saker_tokenizer_options options = {sizeof options, "tokenizer.json", "template.jinja"};
    assert_ok(saker_tokenizer_load(NULL, &options, &tokenizer, &test_error));
    assert_ok(saker_encode(tokenizer, call, strlen(call), 0, &reply, &test_error));
    starve(index_vocabulary);
    starve(answer);
    saker_prompt_clear(&reply);
    saker_tokenizer_free(tokenizer);
}

static void a_call_in_json(void **state) {
    (void)state;
    check_call("<tool_call>\"arguments\":",
               "So. <tool_call>\n{\"name\": \"f\", \"arguments\": {\"b\": [[3]], \"a\": \"1\"}}\n"
               "</tool_call>");
}

static void a_call_in_xml(void **state) {
    (void)state;
    check_call("<function name=<param name=",
               "So. <function name=\"f\"><param name=\"b\">[[3]]</param>"
               "<param name=\"a\">1</param></function>");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_call_in_json),
                                       cmocka_unit_test(a_call_in_xml)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
