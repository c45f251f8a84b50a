/* What a reply format does to the options of generation. tests/e2e/test_replies.py has the rest. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

#include "scratch_folder.h"

enum { THINK = 0, THINK_END = 1, LETTER = 2 };

static saker_tokenizer *tokenizer;
static saker_reply_format *format;
static saker_generate_options generation;

static int load_tokenizer(void **state) {
    int result = enter_scratch(state);
    setenv("SAKER_CACHE", "cache", 1);
    write_text("tokenizer.json",
               "{\"added_tokens\": [{\"id\": 0, \"content\": \"<think>\", \"special\": true},"
               "{\"id\": 1, \"content\": \"</think>\", \"special\": false}],"
               "\"decoder\": {\"type\": \"Fuse\"},"
               "\"model\": {\"type\": \"BPE\", \"unk_token\": \"1\", \"merges\": [],"
               "\"vocab\": {\"<think>\": 0, \"</think>\": 1, \"1\": 2}}}");
    write_text("template.jinja", "</think>");
    saker_tokenizer_options options = {sizeof options, "tokenizer.json", "template.jinja"};
    assert_ok(saker_tokenizer_load(NULL, &options, &tokenizer, &test_error));
    return result;
}

static int free_tokenizer(void **state) {
    saker_reply_format_free(format);
    saker_tokenizer_free(tokenizer);
    return leave_scratch(state);
}

static void reset_generation(void) {
    static const saker_token tokens[] = {LETTER};
    generation = (saker_generate_options){.size = sizeof generation,
                                          .banned_tokens = tokens,
                                          .banned_token_count = 1,
                                          .spelled_tokens = tokens,
                                          .spelled_token_count = 1};
}

static saker_status create(saker_reply_options options, saker_generate_options *target) {
    options.size = sizeof options;
    options.schema_length = options.schema ? strlen(options.schema) : 0;
    saker_reply_format_free(format);
    return saker_reply_format_create(tokenizer, &(saker_prompt){0}, &options, target, &format,
                                     &test_error);
}

static void the_callers_lists_are_kept(void **state) {
    (void)state;
    reset_generation();
    assert_ok(create((saker_reply_options){0}, &generation));
    assert_null(generation.grammar);
    assert_int_equal(generation.spelled_token_count, 3);
    assert_memory_equal(generation.spelled_tokens, ((saker_token[]){LETTER, THINK, THINK_END}),
                        3 * sizeof(saker_token));

    reset_generation();
    assert_ok(create((saker_reply_options){.ban_tools = true}, &generation));
    assert_int_equal(generation.banned_token_count, 2);
    assert_memory_equal(generation.banned_tokens, ((saker_token[]){LETTER, THINK}),
                        2 * sizeof(saker_token));
}

static void a_failure_changes_nothing(void **state) {
    (void)state;
    reset_generation();
    const saker_token *before = generation.spelled_tokens;
    assert_fails(create((saker_reply_options){.schema = "{"}, &generation), SAKER_ERROR_FORMAT,
                 "the schema");
    assert_null(format);
    assert_null(generation.grammar);
    assert_ptr_equal(generation.spelled_tokens, before);

    generation.banned_tokens = NULL;
    assert_fails(create((saker_reply_options){0}, &generation), SAKER_ERROR_ARGUMENT, "NULL");
    generation.size = sizeof generation.size;
    assert_fails(create((saker_reply_options){0}, &generation), SAKER_ERROR_ARGUMENT, "too old");
}

static void the_callers_grammar_is_never_replaced(void **state) {
    (void)state;
    saker_grammar *own;
    assert_ok(saker_grammar_from_schema(tokenizer, "{}", 2, &own, &test_error));
    reset_generation();
    generation.grammar = own;
    assert_fails(create((saker_reply_options){.schema = "{}"}, &generation), SAKER_ERROR_ARGUMENT,
                 "cannot be joined");
    assert_ok(create((saker_reply_options){0}, &generation));
    assert_ptr_equal(generation.grammar, own);
    saker_grammar_free(own);
}

static void count_content(void *user, const saker_reply_event *event) {
    *(size_t *)user += event->part == SAKER_REPLY_CONTENT ? event->length : 0;
}

static void content_is_not_held_back_without_need(void **state) {
    (void)state;
    size_t count = 0;
    saker_reply_parser *parser;
    assert_ok(create((saker_reply_options){0}, NULL));
    assert_ok(saker_reply_parser_create(format, count_content, &count, &parser, &test_error));
    assert_ok(saker_reply_parser_feed(parser, "<th", 3, &test_error));
    assert_int_equal(count, 0);
    assert_ok(saker_reply_parser_feed(parser, "e <th ", 6, &test_error));
    assert_int_equal(count, 9);
    saker_reply_parser_free(parser);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_callers_lists_are_kept),
        cmocka_unit_test(a_failure_changes_nothing),
        cmocka_unit_test(the_callers_grammar_is_never_replaced),
        cmocka_unit_test(content_is_not_held_back_without_need),
    };
    return cmocka_run_group_tests(tests, load_tokenizer, free_tokenizer);
}
