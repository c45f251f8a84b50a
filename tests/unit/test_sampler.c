#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/number.h"
#include "decode/penalties.h"
#include "decode/sampler.h"

enum { SIZE = 8, DRAWS = 4000 };

static const float example[SIZE] = {0.5f, 2.0f, -1.0f, 1.5f, 0.0f, 1.0f, -0.5f, 1.75f};

static sk_sampler *create(saker_generate_options options, int32_t vocabulary) {
    sk_sampler *sampler;
    assert_ok(sk_sampler_create(&options, vocabulary, &sampler, &test_error));
    return sampler;
}

/* A bit for each token that is ever drawn. */
static unsigned drawn_set(saker_generate_options options, const float *logits) {
    sk_sampler *sampler = create(options, SIZE);
    unsigned set = 0;
    for (size_t position = 0; position < 200; position++)
        set |= 1u << sk_sampler_choose(sampler, logits, position);
    sk_sampler_free(sampler);
    return set;
}

static void ties_are_broken_as_documented(void **state) {
    (void)state;
    const float logits[SIZE] = {-9, 0.0f, -0.0f, 0.0f, 0.0f, -9, -9, -9};
    assert_int_equal(drawn_set((saker_generate_options){0}, logits), 0x02);
    saker_generate_options top_k = {.temperature = 1, .top_k = 2};
    assert_int_equal(drawn_set(top_k, logits), 0x1e);
    saker_generate_options top_p = {.temperature = 1, .top_p = 0.4};
    assert_int_equal(drawn_set(top_p, logits), 0x06);
}

static void penalize_example(const saker_generate_options *options, float *logits) {
    sk_arena arena = {0};
    sk_penalties penalties;
    saker_token_span prompt = {(saker_token[]){1, 6, 1}, 3};
    assert_ok(sk_penalties_init(&penalties, options, prompt, SIZE, &arena, &test_error));
    sk_penalties_apply(&penalties, memcpy(logits, example, sizeof example));
    sk_arena_free(&arena);
}

/* The probabilities are those of transformers' processors. */
static void draws_follow_transformers(void **state) {
    (void)state;
    static const struct {
        saker_generate_options options;
        double probabilities[SIZE];
    } cases[] = {
        {{.temperature = 1}, {0.0688, 0.3083, 0.0153, 0.187, 0.0417, 0.1134, 0.0253, 0.2401}},
        {{.temperature = 0.5, .top_k = 3}, {0, 0.5065, 0, 0.1863, 0, 0, 0, 0.3072}},
        {{.temperature = 2, .top_p = 0.7}, {0, 0.306, 0, 0.2383, 0, 0.1856, 0, 0.2701}},
        {{.temperature = 0.7, .min_p = 0.2}, {0, 0.4117, 0, 0.2016, 0, 0.0987, 0, 0.2881}},
        {{.temperature = 1.5, .repetition_penalty = 3},
         {0.1098, 0.1227, 0.0404, 0.2138, 0.0787, 0.1532, 0.0289, 0.2526}},
        {{.temperature = 1.3, .repetition_penalty = 1.6, .top_k = 6, .top_p = 0.85, .min_p = 0.3},
         {0.1108, 0.1973, 0, 0.2392, 0, 0.1628, 0, 0.2899}},
    };
    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        sk_sampler *sampler = create(cases[i].options, SIZE);
        float logits[SIZE];
        penalize_example(&cases[i].options, logits);
        int counts[SIZE] = {0};
        for (size_t position = 0; position < DRAWS; position++)
            counts[sk_sampler_choose(sampler, logits, position)]++;
        for (int token = 0; token < SIZE; token++) {
            double p = cases[i].probabilities[token];
            assert_true(fabs(counts[token] - p * DRAWS) <= 4 * sqrt(DRAWS * p * (1 - p)));
        }
        sk_sampler_free(sampler);
    }
}

static void a_draw_depends_on_seed_choice_and_position_only(void **state) {
    (void)state;
    sk_sampler *first = create((saker_generate_options){.temperature = 2, .seed = 1}, SIZE);
    saker_token tokens[64];
    for (size_t i = 0; i < SK_COUNT(tokens); i++)
        tokens[i] = sk_sampler_choose(first, example, i);
    sk_sampler_free(first);

    const saker_generate_options others[] = {{.temperature = 2, .seed = 1},
                                             {.temperature = 2, .seed = 2},
                                             {.temperature = 2, .seed = 1, .choice = 1},
                                             {.temperature = 2, .seed = 0, .choice = 1}};
    for (size_t other = 0; other < SK_COUNT(others); other++) {
        sk_sampler *sampler = create(others[other], SIZE);
        int equal = 0;
        for (size_t i = SK_COUNT(tokens); i-- > 0;)
            equal += sk_sampler_choose(sampler, example, i) == tokens[i];
        assert_true(other == 0 ? equal == SK_COUNT(tokens) : equal < 24);
        sk_sampler_free(sampler);
    }
}

static void odd_logits_and_extreme_options_are_safe(void **state) {
    (void)state;
    const saker_generate_options options[] = {
        {0},
        {.temperature = 5e-324},
        {.temperature = 1e9, .top_k = INT32_MAX},
        {.temperature = 1, .top_k = 3, .top_p = 5e-324},
        {.temperature = 1, .top_p = 1 - 0x1p-53, .min_p = 1},
    };
    const float one_left[SIZE] = {NAN, -INFINITY, NAN, -3e38f, -NAN, -INFINITY, NAN, NAN};
    const float far_apart[SIZE] = {-3e38f, 3e38f, 0, 0, 0, 0, 0, NAN};
    const float infinite[SIZE] = {1, NAN, INFINITY, 3, INFINITY, 0, 0, 0};
    for (size_t i = 0; i < SK_COUNT(options); i++) {
        assert_int_equal(drawn_set(options[i], one_left), 1 << 3);
        assert_int_equal(drawn_set(options[i], far_apart), 1 << 1);
        assert_int_equal(drawn_set(options[i], infinite), 1 << 2);
        sk_sampler *sampler = create(options[i], 2);
        assert_int_equal(sk_sampler_choose(sampler, (float[]){NAN, -INFINITY}, 0), -1);
        sk_sampler_free(sampler);
    }
}

static int by_falling_value(const void *a, const void *b) {
    return (*(const float *)a < *(const float *)b) - (*(const float *)a > *(const float *)b);
}

/* The logits are so close that the selection needs all its digits. */
static void top_k_agrees_with_a_sort(void **state) {
    (void)state;
    enum { VOCABULARY = 1000, KEPT = 9 };
    float logits[VOCABULARY], sorted[VOCABULARY];
    for (uint64_t trial = 0; trial < 10; trial++) {
        for (uint64_t i = 0; i < VOCABULARY; i++)
            sorted[i] = logits[i] =
                i == trial ? 1 : (float)(sk_mix(trial << 32 | i) % 4096) * 1e-6f;
        qsort(sorted, VOCABULARY, sizeof *sorted, by_falling_value);
        saker_generate_options options = {.temperature = 100, .top_k = KEPT};
        sk_sampler *sampler = create(options, VOCABULARY);
        float lowest = INFINITY;
        for (size_t position = 0; position < 200; position++) {
            lowest = fminf(lowest, logits[sk_sampler_choose(sampler, logits, position)]);
        }
        assert_true(lowest == sorted[KEPT - 1]);
        sk_sampler_free(sampler);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ties_are_broken_as_documented),
        cmocka_unit_test(draws_follow_transformers),
        cmocka_unit_test(a_draw_depends_on_seed_choice_and_position_only),
        cmocka_unit_test(odd_logits_and_extreme_options_are_safe),
        cmocka_unit_test(top_k_agrees_with_a_sort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
