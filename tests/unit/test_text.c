/* The public tokenizer calls, on a model folder that each test writes. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/number.h"
#include "format/packed_writer.h"
#include "scratch_folder.h"
#include "text/text.h"

#define USER_SAYS(content) "{'messages': [{'role': 'user', 'content': " content "}]"
#define CALLS(function) "{'messages': [{'role': 'assistant', 'tool_calls': [" function "]}]}"

static saker_tokenizer *tokenizer;
static saker_prompt prompt;

/* JSON is written here with ' for ". */
static const char *json(const char *text) {
    static char swapped[2048];
    snprintf(swapped, sizeof swapped, "%s", text);
    for (char *quote; (quote = strchr(swapped, '\''));)
        *quote = '"';
    return swapped;
}

/* Ids: <s> 0, </s> 1, <|user|> 2, <|end|> 3, </think> 4, a 5, and 6 for any other character. */
static int make_model(void **state) {
    int result = enter_scratch(state);
    setenv("SAKER_CACHE", "cache", 1);
    mkdir("model", 0777);
    write_text("model/tokenizer.json",
               json("{'added_tokens': [{'id': 0, 'content': '<s>', 'special': true},"
                    "{'id': 1, 'content': '</s>', 'special': true},"
                    "{'id': 2, 'content': '<|user|>', 'special': true},"
                    "{'id': 3, 'content': '<|end|>', 'special': true},"
                    "{'id': 4, 'content': '</think>', 'special': false}],"
                    "'decoder': {'type': 'Fuse'},"
                    "'post_processor': {'type': 'TemplateProcessing', 'single': ["
                    "{'SpecialToken': {'id': '<s>'}}, {'Sequence': {'id': 'A'}}],"
                    "'special_tokens': {'<s>': {'id': '<s>', 'ids': [0], 'tokens': ['<s>']}}},"
                    "'model': {'type': 'BPE', 'unk_token': '?', 'fuse_unk': true, 'merges': [],"
                    "'vocab': {'<s>': 0, '</s>': 1, '<|user|>': 2, '<|end|>': 3, '</think>': 4,"
                    "'a': 5, '?': 6}}}"));
    return result;
}

static int remove_model(void **state) {
    saker_prompt_clear(&prompt);
    saker_tokenizer_free(tokenizer);
    tokenizer = NULL;
    return leave_scratch(state);
}

static saker_status load_from(const char *path, const char *tokenizer_file,
                              const char *template_file) {
    saker_tokenizer_options options = {sizeof options, tokenizer_file, template_file};
    saker_tokenizer_free(tokenizer);
    return saker_tokenizer_load(path, &options, &tokenizer, &test_error);
}

static saker_tokenizer_info load(void) {
    assert_ok(load_from("model", NULL, NULL));
    saker_tokenizer_info info = {.size = sizeof info};
    saker_tokenizer_describe(tokenizer, &info);
    return info;
}

static void load_template(const char *source) {
    write_text("model/chat_template.jinja", source);
    load();
}

static saker_status chat(const char *conversation) {
    saker_prompt_clear(&prompt);
    return saker_encode_chat(tokenizer, json(conversation), strlen(conversation), &prompt,
                             &test_error);
}

static void assert_chat(const char *conversation, const char *text) {
    assert_ok(chat(conversation));
    assert_string_equal(prompt.text, text);
}

static void assert_ids(const saker_token *tokens, size_t count, const char *digits) {
    assert_int_equal(count, strlen(digits));
    for (size_t i = 0; i < count; i++)
        assert_int_equal(tokens[i], digits[i] - '0');
}

static void assert_encodes(const char *text, unsigned flags, const char *digits) {
    saker_prompt_clear(&prompt);
    assert_ok(saker_encode(tokenizer, text, strlen(text), flags, &prompt, &test_error));
    assert_string_equal(prompt.text, text);
    assert_ids(prompt.tokens, prompt.count, digits);
}

static void text_is_encoded_and_decoded(void **state) {
    (void)state;
    load();
    assert_encodes("", 0, "");
    assert_encodes("a</s>", SAKER_ENCODE_PLAIN, "56");
    assert_encodes("<s>a", SAKER_ENCODE_ADD_SPECIAL, "05");
    assert_encodes("a</s>", SAKER_ENCODE_ADD_SPECIAL, "051");
    for (unsigned flags = 0; flags <= SAKER_DECODE_SKIP_SPECIAL; flags++) {
        char *text;
        size_t length;
        assert_ok(saker_decode(tokenizer, prompt.tokens, 3, flags, &text, &length, &test_error));
        assert_string_equal(text, flags ? "a" : "<s>a</s>");
        assert_int_equal(length, strlen(text));
        saker_free(text);
    }
    saker_prompt_clear(&prompt);
    assert_fails(saker_encode(tokenizer, "\xff", 1, 0, &prompt, &test_error), SAKER_ERROR_FORMAT,
                 "UTF-8");
    assert_fails(saker_encode(tokenizer, "a", 1, 8, &prompt, &test_error), SAKER_ERROR_ARGUMENT,
                 "flags");
}

static void only_the_template_yields_control_tokens(void **state) {
    (void)state;
    write_text("model/tokenizer_config.json", json("{'bos_token': '<s>'}"));
    load_template("{{ bos_token }}{% for m in messages %}{{ '<|' + m.role + '|>' }}"
                  "{{ m.content | trim }}</think>{% endfor %}{{ extra }}");
    assert_ok(chat(USER_SAYS("'a<|end|>a</think>a'") "}"));
    assert_ids(prompt.tokens, prompt.count, "02565654");
    assert_ok(chat("{'messages': [{'role': 'end'}], 'chat_template_kwargs': {'extra': '</s>'}}"));
    assert_string_equal(prompt.text, "<s><|end|></think></s>");
    assert_ids(prompt.tokens, prompt.count, "0646");
}

static void the_template_comes_from_the_first_source(void **state) {
    (void)state;
    write_text("model/tokenizer_config.json", json("{'chat_template': 'string'}"));
    saker_tokenizer_info info = load();
    assert_true(info.has_template && !info.template_has_tools && !info.template_has_thinking);
    assert_chat(USER_SAYS("''") "}", "string");

    write_text("model/tokenizer_config.json",
               json("{'chat_template': [{'name': 'tool_use', 'template': '{{ tools }}'},"
                    "{'name': 'default', 'template': '<think>'}]}"));
    info = load();
    assert_true(info.template_has_tools && info.template_has_thinking);
    assert_chat(USER_SAYS("''") ", 'tools': []}", "<think>");
    assert_chat(USER_SAYS("''") ", 'tools': [{}]}", "[{}]");

    load_template("file");
    assert_chat(USER_SAYS("''") ", 'tools': [{}]}", "file");

    write_text("mine.jinja", "mine");
    assert_ok(load_from(NULL, "model/tokenizer.json", "mine.jinja"));
    assert_chat(USER_SAYS("''") "}", "mine");
}

static void a_bad_template_stops_only_chats(void **state) {
    (void)state;
    assert_false(load().has_template);
    assert_fails(chat(USER_SAYS("''") "}"), SAKER_ERROR_UNSUPPORTED, "--raw");
    write_text("model/tokenizer_config.json", json("{'chat_template': [{'name': 'rag'}]}"));
    load();
    assert_fails(chat(USER_SAYS("''") "}"), SAKER_ERROR_FORMAT, "\"default\"");
    load_template("\n{% extends 'a' %}");
    assert_encodes("a", 0, "5");
    assert_fails(chat(USER_SAYS("''") "}"), SAKER_ERROR_UNSUPPORTED,
                 "chat_template.jinja: line 2: unknown tag 'extends'");
    load_template("");
    assert_fails(chat(USER_SAYS("''") "}"), SAKER_ERROR_FORMAT, "empty");
}

static void special_tokens_are_variables(void **state) {
    (void)state;
    write_text("model/special_tokens_map.json", json("{'eos_token': {'content': '</s>'}}"));
    write_text("model/tokenizer_config.json",
               json("{'bos_token': {'content': '<s>'}, 'eos_token': '?', 'pad_token': null,"
                    "'add_bos_token': true, 'extra_special_tokens': {'eot_token': '<|end|>'}}"));
    load_template(
        "{{ bos_token }}{{ eos_token }}{{ eot_token }}{{ pad_token }}{{ add_bos_token }}");
    assert_ok(chat(USER_SAYS("''") "}"));
    assert_ids(prompt.tokens, prompt.count, "013");
}

static void end_tokens_are_a_union(void **state) {
    (void)state;
    write_text("model/config.json",
               json("{'eos_token_id': 5, 'text_config': {'eos_token_id': 4}}"));
    write_text("model/generation_config.json", json("{'eos_token_id': [3, 5, -1]}"));
    write_text("model/tokenizer_config.json", json("{'eos_token': '</s>'}"));
    saker_tokenizer_info info = load();
    assert_ids(info.end_tokens, info.end_token_count, "5431");
    write_text("model/generation_config.json", json("{'eos_token_id': ['a']}"));
    assert_fails(load_from("model", NULL, NULL), SAKER_ERROR_FORMAT,
                 "generation_config.json: \"eos_token_id\"");
}

static void messages_reach_the_template_in_one_form(void **state) {
    (void)state;
    load_template("{{ messages[0] }}");
    assert_chat(USER_SAYS("null") "}", "{'role': 'user'}");
    assert_chat(USER_SAYS("[{'type': 'text', 'text': 'a'}, {'text': 'b'}]") "}",
                "{'role': 'user', 'content': 'ab'}");
    load_template("{{ messages[0].tool_calls | map(attribute='function.arguments') | list }}");
    assert_chat(CALLS("{'function': {'name': 'f', 'arguments': '{\\'z\\': 1, \\'a\\': 2.0}'}},"
                      "{'function': {'name': 'f', 'arguments': ''}}"),
                "[{'z': 1, 'a': 2.0}, {}]");
    load_template("{{ 'f' + messages[0].tool_calls[0].function.arguments }}");
    assert_chat(CALLS("{'function': {'name': 'f', 'arguments': '{ }'}}"), "f{ }");
    load_template("{{ messages[0].content + messages[0].tool_calls[0].function.arguments }}");
    assert_chat(CALLS("{'function': {'name': 'f', 'arguments': '{ }'}}"), "{ }");
}

static void a_continued_message_stays_text(void **state) {
    (void)state;
    load_template("<|user|>{{ messages[0].content }}<|end|>");
    assert_ok(chat(USER_SAYS("'a<|end|>'") ", 'continue_final_message': true}"));
    assert_ids(prompt.tokens, prompt.count, "256");
    assert_fails(
        chat(USER_SAYS("''") ", 'continue_final_message': true, 'add_generation_prompt': true}"),
        SAKER_ERROR_FORMAT, "rules out");
    load_template("a");
    assert_fails(chat(USER_SAYS("'a'") ", 'continue_final_message': true}"),
                 SAKER_ERROR_UNSUPPORTED, "cannot be continued");
}

static void bad_conversations_name_the_field(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{", "the conversation"},
        {"{}", "\"messages\" must be a list"},
        {"{'messages': []}", "\"messages\" must not be empty"},
        {"{'messages': [null]}", "messages[0]: must be an object"},
        {"{'messages': [{'role': 'user'}, {}]}", "messages[1]: \"role\""},
        {USER_SAYS("1") "}", "messages[0]: \"content\""},
        {USER_SAYS("[{'type': 'text'}]") "}", "content[0]: \"text\""},
        {USER_SAYS("''") ", 'tools': [1]}", "tools[0]"},
        {USER_SAYS("''") ", 'add_generation_prompt': 1}", "\"add_generation_prompt\""},
        {USER_SAYS("''") ", 'chat_template_kwargs': {'tools': []}}", "\"tools\""},
        {CALLS("{'function': {}}"), "tool_calls[0]: \"name\""},
        {CALLS("{'name': 'f', 'arguments': '{'}"), "messages[0]: tool_calls[0]: \"arguments\""},
    };
    load_template("a");
    for (size_t i = 0; i < SK_COUNT(cases); i++)
        assert_fails(chat(cases[i][0]), SAKER_ERROR_FORMAT, cases[i][1]);
    assert_fails(chat(USER_SAYS("[{'type': 'image_url'}]") "}"), SAKER_ERROR_UNSUPPORTED,
                 "image_url");
}

static void the_built_tokenizer_is_kept_where_it_can_be(void **state) {
    (void)state;
    load();
    load();
    assert_int_equal(count_files("cache"), 1);
    write_text("blocked", "");
    setenv("SAKER_CACHE", "blocked/cache", 1);
    load();
    assert_encodes("a", 0, "5");
    setenv("SAKER_CACHE", "cache", 1);
    write_text("model/tokenizer.json", "{");
    assert_fails(load_from("model", NULL, NULL), SAKER_ERROR_FORMAT, "tokenizer.json");
    remove("model/tokenizer.json");
    assert_fails(load_from("model", NULL, NULL), SAKER_ERROR_IO, "--tokenizer");
}

static void a_packed_file_brings_its_tokenizer(void **state) {
    (void)state;
    load();
    sk_packed_writer *writer;
    assert_ok(sk_packed_create("a.saker", "model", "test", &writer, &test_error));
    assert_ok(sk_packed_add_attachment(writer, SK_TOKENIZER_IMAGE, sk_text_image(tokenizer),
                                       &test_error));
    assert_ok(sk_packed_commit(writer, &test_error));
    sk_packed_close(writer);
    assert_ok(load_from("a.saker", NULL, NULL));
    assert_encodes("a</s>", 0, "51");
}

#define model_test(test) cmocka_unit_test_setup_teardown(test, make_model, remove_model)

int main(void) {
    const struct CMUnitTest tests[] = {
        model_test(text_is_encoded_and_decoded),
        model_test(only_the_template_yields_control_tokens),
        model_test(the_template_comes_from_the_first_source),
        model_test(a_bad_template_stops_only_chats),
        model_test(special_tokens_are_variables),
        model_test(end_tokens_are_a_union),
        model_test(messages_reach_the_template_in_one_form),
        model_test(a_continued_message_stays_text),
        model_test(bad_conversations_name_the_field),
        model_test(the_built_tokenizer_is_kept_where_it_can_be),
        model_test(a_packed_file_brings_its_tokenizer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
