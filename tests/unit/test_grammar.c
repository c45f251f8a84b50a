/* The builder and the matcher, on a vocabulary small enough to spell its masks out. JSON Schema has
 * its tests in e2e/test_schemas.py. */
#include "support.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/number.h"
#include "decode/grammar/builder.h"
#include "decode/grammar/matcher.h"
#include "scratch_folder.h"
#include "text/text.h"

/* The first three are control tokens, and the model has one id more than the tokenizer. */
static const char *const spellings[] = {"<|end|>", "<call>", "</think>", "a", "b",  "ab",  "<",
                                        ">",       "/",      "think",    "x", "x>", "x>a", "\""};
enum { END, CALL, THINK, VOCABULARY = SK_COUNT(spellings) + 1 };

static saker_tokenizer *tokenizer;
static sk_builder *builder;
static saker_grammar *grammar;
static sk_grammar_matcher *matcher;

static int set_up(void **state) {
    int result = enter_scratch(state);
    setenv("SAKER_CACHE", "cache", 1);
    mkdir("model", 0777);
    write_text("model/config.json", "{\"eos_token_id\": 0}");
    sk_buffer json = {0};
    sk_buffer_append_text(&json, "{\"added_tokens\": [");
    for (int id = END; id <= THINK; id++)
        sk_buffer_printf(&json, "%s{\"id\": %d, \"content\": \"%s\", \"special\": %s}",
                         id ? "," : "", id, spellings[id], id == THINK ? "false" : "true");
    sk_buffer_append_text(&json,
                          "], \"decoder\": {\"type\": \"Fuse\"}, \"model\": {\"type\": "
                          "\"BPE\", \"unk_token\": \"x\", \"merges\": [\"a b\"], \"vocab\": {");
    for (size_t id = 0; id < SK_COUNT(spellings); id++)
        sk_buffer_printf(&json, "%s\"%s%s\": %zu", id ? "," : "", *spellings[id] == '"' ? "\\" : "",
                         spellings[id], id);
    sk_buffer_append_text(&json, "}}}");
    write_text("model/tokenizer.json", json.data);
    sk_buffer_free(&json);
    assert_ok(saker_tokenizer_load("model", NULL, &tokenizer, &test_error));
    return result;
}

static void drop_grammar(void) {
    sk_grammar_matcher_free(matcher);
    saker_grammar_free(grammar);
    matcher = NULL;
    grammar = NULL;
}

static int tear_down(void **state) {
    drop_grammar();
    saker_tokenizer_free(tokenizer);
    return leave_scratch(state);
}

static void begin(void) {
    drop_grammar();
    assert_ok(sk_builder_create(tokenizer, &builder, &test_error));
}

static void finish(sk_rule root) {
    assert_ok(sk_builder_finish(builder, root, &grammar, &test_error));
    assert_ok(sk_grammar_matcher_create(grammar, VOCABULARY, &matcher, &test_error));
}

static sk_rule literal(const char *text) {
    return sk_build_literal(builder, text);
}

/* Accepts tokens, whose spellings are given with spaces between them. */
static saker_status take(const char *tokens) {
    for (size_t size; (size = strcspn(tokens, " ")); tokens += size + (tokens[size] == ' ')) {
        saker_token token =
            sk_tokenizer_find(sk_text_tokenizer(tokenizer), (sk_bytes){tokens, size});
        SK_TRY(sk_grammar_accept(matcher, token, &test_error));
    }
    return SAKER_OK;
}

static const char *spelled(const saker_token *tokens, size_t count) {
    static char text[256];
    size_t size = 0;
    text[0] = '\0';
    for (size_t i = 0; i < count; i++)
        size += (size_t)snprintf(text + size, sizeof text - size, "%s%s", i ? " " : "",
                                 spellings[tokens[i]]);
    return text;
}

static const char *allowed(void) {
    float logits[VOCABULARY] = {0};
    assert_ok(sk_grammar_mask(matcher, logits, &test_error));
    assert_true(logits[VOCABULARY - 1] == -INFINITY);
    saker_token tokens[VOCABULARY];
    size_t count = 0;
    for (saker_token token = 0; token < VOCABULARY - 1; token++)
        if (logits[token] == 0)
            tokens[count++] = token;
    return spelled(tokens, count);
}

static const char *forced(void) {
    sk_token_list tokens = {0};
    assert_ok(sk_grammar_forced(matcher, &tokens, &test_error));
    const char *text = spelled(tokens.items, tokens.count);
    free(tokens.items);
    return text;
}

static void end_tokens_come_only_where_the_grammar_may_end(void **state) {
    (void)state;
    begin();
    finish(sk_build_repeat(builder, literal("ab"), 1, 2));
    assert_string_equal(allowed(), "a ab");
    assert_fails(take("<|end|>"), SAKER_ERROR_ARGUMENT, "does not allow token 0 at position 0");
    assert_ok(take("a b"));
    assert_string_equal(allowed(), "<|end|> a ab");
    assert_true(sk_grammar_may_end(matcher) && !sk_grammar_is_complete(matcher));
    assert_ok(take("ab"));
    assert_true(sk_grammar_is_complete(matcher));
    assert_string_equal(allowed(), "<|end|>");
    assert_ok(take("<|end|>"));

    sk_grammar_rewind(matcher, 1);
    sk_grammar_rewind(matcher, 9);
    assert_string_equal(allowed(), "b");
    assert_false(sk_grammar_may_end(matcher));
}

static void a_marker_is_its_control_token_or_else_plain_ones(void **state) {
    (void)state;
    begin();
    finish(SK_SEQUENCE(builder, sk_build_marker(builder, "a<call>b"),
                       sk_build_marker(builder, "<x>")));
    assert_ok(take("a"));
    assert_string_equal(allowed(), "<call>");
    assert_ok(take("<call> b <"));
    assert_string_equal(allowed(), "x x>");
}

static void free_text_stops_short_of_its_markers(void **state) {
    (void)state;
    begin();
    finish(sk_build_text_without(builder, (const char *[]){"<x>", "ba"}, 2));
    assert_string_equal(allowed(), "<|end|> a b ab < > / think x x> x>a \"");
    assert_ok(take("< <"));
    assert_string_equal(allowed(), "<|end|> a b ab < > / think x \"");
    assert_ok(take("ab"));
    assert_string_equal(allowed(), "<|end|> b < > / think x x> x>a \"");
}

static void text_runs_through_the_first_marker_however_it_is_written(void **state) {
    (void)state;
    const char *const ways[] = {"x </think>", "< < / think >", "< / </think>"};
    begin();
    finish(SK_SEQUENCE(builder, sk_build_text_through(builder, "</think>"), literal("b")));
    assert_string_equal(allowed(), "</think> a b ab < > / think x x> x>a \"");
    for (size_t i = 0; i < SK_COUNT(ways); i++) {
        sk_grammar_rewind(matcher, 0);
        assert_ok(take(ways[i]));
        assert_string_equal(allowed(), "b");
    }
    begin();
    finish(SK_SEQUENCE(builder, sk_build_text_through(builder, "<x>"), literal("ab")));
    assert_ok(take("< x>a"));
    assert_string_equal(allowed(), "b");
}

static void forcing_leaves_a_token_that_might_grow(void **state) {
    (void)state;
    begin();
    sk_rule start = sk_build_marker(builder, "ab<call>ba");
    finish(SK_SEQUENCE(builder, start, SK_CHOICE(builder, literal("b"), literal("/"))));
    assert_string_equal(forced(), "ab <call> b");
    assert_ok(take("a"));
    assert_string_equal(forced(), ""); /* the tokenizer would not split "ab" here */
    assert_ok(take("b <call> b a b"));
    assert_string_equal(forced(), "");
}

static sk_schema_source source_of(const char *text) {
    return (sk_schema_source){.schema = json_tokener_parse(text), .path = "tools[0]"};
}

static void a_raw_string_obeys_its_schema_and_avoids_markers(void **state) {
    (void)state;
    sk_schema_source source = source_of("{\"pattern\": \"^[^b]*$\", \"maxLength\": 3}");
    begin();
    source.within = sk_build_text_without(builder, (const char *[]){"<x"}, 1);
    finish(sk_build_raw_string(builder, &source));
    assert_ok(take("\" <"));
    assert_string_equal(allowed(), "<|end|> a < > / \"");
    json_object_put(source.schema);

    json_object *root = json_tokener_parse("{\"e\": {\"enum\": [\"ab\", \"b<x\", 1]}}");
    source = source_of("{\"$ref\": \"#/e\"}");
    source.root = root;
    begin();
    source.within = sk_build_text_without(builder, (const char *[]){"<x"}, 1);
    finish(sk_build_raw_string(builder, &source));
    assert_string_equal(allowed(), "a ab");
    json_object_put(source.schema);
    json_object_put(root);
}

static void the_first_failure_is_reported(void **state) {
    (void)state;
    sk_schema_source source = source_of("{\"items\": {\"contains\": {}}}");
    begin();
    sk_build_json(builder, &source);
    assert_fails(sk_builder_finish(builder, sk_build_token(builder, 5), &grammar, &test_error),
                 SAKER_ERROR_UNSUPPORTED, "tools[0]#/items/contains: this keyword cannot be");
    json_object_put(source.schema);
    begin();
    assert_fails(sk_builder_finish(builder, sk_build_token(builder, 5), &grammar, &test_error),
                 SAKER_ERROR_ARGUMENT, "token 5 is not a control token");
    begin();
    assert_fails(sk_builder_finish(builder, SK_NOTHING, &grammar, &test_error),
                 SAKER_ERROR_ARGUMENT, "allows no text");
}

static void a_schema_without_values_may_drop_out(void **state) {
    (void)state;
    sk_schema_source source = source_of("{\"enum\": []}");
    source.may_be_nothing = true;
    begin();
    finish(SK_CHOICE(builder, sk_build_json(builder, &source), literal("b")));
    assert_string_equal(allowed(), "b");
    json_object_put(source.schema);
}

static void matching_fails_clearly_where_it_cannot_go_on(void **state) {
    (void)state;
    float logits[VOCABULARY] = {0};
    begin();
    finish(literal("q"));
    assert_fails(sk_grammar_mask(matcher, logits, &test_error), SAKER_ERROR_UNSUPPORTED,
                 "no token that can continue");
    begin();
    sk_rule endless =
        sk_build_repeat(builder, sk_build_optional(builder, literal("a")), 0, 1 << 30);
    assert_ok(sk_builder_finish(builder, endless, &grammar, &test_error));
    assert_fails(sk_grammar_matcher_create(grammar, VOCABULARY, &matcher, &test_error),
                 SAKER_ERROR_LIMIT, "too ambiguous");
}

/* Each token makes new states, so the automaton is dropped and rebuilt on the way. */
static void a_long_reply_can_still_be_rewound(void **state) {
    (void)state;
    enum { LENGTH = 100000 };
    begin();
    finish(SK_SEQUENCE(builder, sk_build_repeat(builder, literal("ab"), LENGTH, LENGTH),
                       literal("/")));
    for (int i = 0; i < LENGTH; i++) {
        assert_string_equal(allowed(), "a ab");
        assert_ok(take("ab"));
    }
    assert_string_equal(allowed(), "/");
    sk_grammar_rewind(matcher, 1);
    assert_ok(take("a"));
    assert_string_equal(allowed(), "b");
}

static void *compile_and_mask(void *logits) {
    const char schema[] = "{\"const\": \"ab\"}";
    saker_grammar *own;
    sk_grammar_matcher *own_matcher = NULL;
    if (saker_grammar_from_schema(tokenizer, schema, strlen(schema), &own, NULL) == SAKER_OK &&
        sk_grammar_matcher_create(own, VOCABULARY, &own_matcher, NULL) == SAKER_OK)
        sk_grammar_mask(own_matcher, logits, NULL);
    sk_grammar_matcher_free(own_matcher);
    saker_grammar_free(own);
    return NULL;
}

static void threads_may_race_for_the_first_grammar(void **state) {
    (void)state;
    pthread_t threads[4];
    float logits[SK_COUNT(threads)][VOCABULARY] = {{0}};
    for (size_t i = 0; i < SK_COUNT(threads); i++)
        assert_int_equal(pthread_create(threads + i, NULL, compile_and_mask, logits[i]), 0);
    for (size_t i = 0; i < SK_COUNT(threads); i++) {
        pthread_join(threads[i], NULL);
        for (size_t token = 0; token < SK_COUNT(spellings); token++)
            assert_int_equal(logits[i][token] == 0, *spellings[token] == '"');
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    spare_thread_sanitizer_the_rest();
    const struct CMUnitTest tests[] = {
        TEST(end_tokens_come_only_where_the_grammar_may_end),
        TEST(a_marker_is_its_control_token_or_else_plain_ones),
        TEST(free_text_stops_short_of_its_markers),
        TEST(text_runs_through_the_first_marker_however_it_is_written),
        TEST(forcing_leaves_a_token_that_might_grow),
        TEST(a_raw_string_obeys_its_schema_and_avoids_markers),
        TEST(the_first_failure_is_reported),
        TEST(a_schema_without_values_may_drop_out),
        TEST(matching_fails_clearly_where_it_cannot_go_on),
        TEST(a_long_reply_can_still_be_rewound),
        TEST(threads_may_race_for_the_first_grammar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
