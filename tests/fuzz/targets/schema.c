/* The input: a text that a reply tries to follow, then a JSON Schema or a decision's schema. */
#include <string.h>

#include "walk.h"

static void as_grammar(sk_bytes json, sk_bytes wish) {
    static saker_tokenizer *tokenizer;
    if (!tokenizer)
        MUST(saker_tokenizer_load(fuzz_asset("plain").text, NULL, &tokenizer, &fuzz_error));
    saker_grammar *grammar;
    if (!fuzz_ok(saker_grammar_from_schema(tokenizer, json.data, json.size, &grammar, &fuzz_error)))
        return;
    sk_buffer text = {0};
    if (fuzz_walk(grammar, wish, &text))
        REQUIRE(fuzz_is_json(&text));
    sk_buffer_free(&text);
    saker_grammar_free(grammar);
}

static void compile(const saker_schema *schema) {
    static saker_model *model;
    saker_model_options options = {.size = sizeof options, .threads = 1};
    if (!model)
        MUST(saker_model_load(fuzz_asset("model").text, &options, &model, &fuzz_error));
    saker_decider *decider;
    saker_decider_options limits = {.size = sizeof limits, .max_context = 1 << 16};
    if (fuzz_ok(saker_decider_create(model, schema, &limits, &decider, &fuzz_error)))
        saker_decider_free(decider);
}

static void as_decision(sk_bytes json) {
    saker_schema *schema, *again;
    if (!fuzz_ok(saker_schema_parse(json.data, json.size, &schema, &fuzz_error)))
        return;
    const char *written = saker_schema_json(schema);
    MUST(saker_schema_parse(written, strlen(written), &again, &fuzz_error));
    REQUIRE(saker_schema_field_count(again) == saker_schema_field_count(schema));
    for (size_t i = 0; i < saker_schema_field_count(schema); i++) {
        const saker_field *field = saker_schema_field(schema, i);
        REQUIRE(fuzz_is_utf8(field->name, strlen(field->name)));
        REQUIRE(field->choice_count == saker_schema_field(again, i)->choice_count);
    }
    compile(schema);
    saker_schema_free(again);
    saker_schema_free(schema);
}

void fuzz_schema(sk_bytes input) {
    sk_bytes wish = fuzz_take_part(&input), json = fuzz_take_part(&input);
    as_grammar(json, wish);
    as_decision(json);
}
