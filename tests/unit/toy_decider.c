#include "toy_decider.h"

#include "scratch_folder.h"

saker_model *load_deciding_model(const char *fixture) {
    write_text("template.jinja",
               "{% for turn in messages %}<mark>{{ turn.content }}<end>{% endfor %}");
    saker_model_options options = {.size = sizeof options,
                                   .threads = 1,
                                   .tokenizer_file = "tokenizer.json",
                                   .template_file = "template.jinja"};
    saker_model *model;
    assert_ok(saker_model_load(fixture, &options, &model, &test_error));
    return model;
}

sk_buffer toy_schema_text(size_t count) {
    sk_buffer json = {0};
    sk_buffer_append_text(&json,
                          "{\"flag\": {\"type\": \"boolean\"},"
                          " \"flavor\": {\"choices\": [\"a\", \"ab\", \"abc\", \"b\", \"bb\"]},"
                          " \"word\": {\"choices\": [");
    for (size_t i = 1; i <= count; i++) {
        sk_buffer_append_text(&json, i > 1 ? ", \"" : "\"");
        for (size_t rest = i; rest; rest = (rest - 1) / 3)
            sk_buffer_append(&json, &"abc"[(rest - 1) % 3], 1);
        sk_buffer_append_text(&json, "\"");
    }
    sk_buffer_append_text(&json, "]}}");
    return json;
}

void check_same_answers(const saker_schema *schema, const saker_decision *actual,
                        const saker_decision *expected) {
    for (size_t i = 0; i < saker_schema_field_count(schema); i++) {
        const saker_answer *a = saker_decision_answer(actual, i),
                           *b = saker_decision_answer(expected, i);
        assert_int_equal(a->choice, b->choice);
        assert_memory_equal(a->probabilities, b->probabilities,
                            saker_schema_field(schema, i)->choice_count * sizeof(double));
        assert_memory_equal(&a->unexpanded_mass, &b->unexpanded_mass, sizeof(double));
        assert_memory_equal(&a->valid_mass, &b->valid_mass, sizeof(double));
    }
}
