/* The frequencies of rotary position embedding, and the ways to stretch them. */
#include <math.h>
#include <string.h>

#include "base/number.h"
#include "model/blocks/blocks.h"

typedef struct rope_draft {
    sk_binder *binder;
    const json_object *settings;
    double theta, amplitude;
    double *frequencies; /* [pairs] */
    size_t pairs;
} rope_draft;

static double setting(const rope_draft *rope, const char *key, double fallback) {
    return sk_config_number(rope->binder, rope->settings, key, fallback);
}

static double original_length(const rope_draft *rope) {
    static const char key[] = "original_max_position_embeddings";
    int32_t trained = rope->binder->network->shape.trained_length;
    const json_object *config = rope->binder->config;
    return sk_config_number(rope->binder, sk_json_get(config, key) ? config : rope->settings, key,
                            trained ? trained : SK_REQUIRED);
}

/* Slows pair i by `factor`, but for the share `kept` of it. */
static void stretch(const rope_draft *rope, size_t i, double factor, double kept) {
    kept = fmin(fmax(kept, 0), 1);
    rope->frequencies[i] *= kept + (1 - kept) / factor;
}

static void scale_linear(rope_draft *rope) {
    double factor = setting(rope, "factor", SK_REQUIRED);
    for (size_t i = 0; i < rope->pairs; i++)
        stretch(rope, i, factor, 0);
}

/* Pairs that turned often within the original length are kept, and slow ones stretched. */
static void scale_llama3(rope_draft *rope) {
    double factor = setting(rope, "factor", SK_REQUIRED), length = original_length(rope);
    double low = setting(rope, "low_freq_factor", SK_REQUIRED);
    double high = setting(rope, "high_freq_factor", SK_REQUIRED);
    for (size_t i = 0; i < rope->pairs; i++) {
        double turns = length * rope->frequencies[i] / (2 * M_PI);
        stretch(rope, i, factor, (turns - low) / (high - low));
    }
}

static double pair_that_turns(const rope_draft *rope, double turns) {
    return (double)rope->pairs * log(original_length(rope) / (turns * 2 * M_PI)) / log(rope->theta);
}

static double yarn_amplitude(double factor, double weight) {
    return factor <= 1 ? 1 : 0.1 * weight * log(factor) + 1;
}

/* As llama3, but the blend is linear in the pair's index, and attention is sharpened. */
static void scale_yarn(rope_draft *rope) {
    double trained = rope->binder->network->shape.trained_length;
    double factor =
        setting(rope, "factor", trained ? trained / original_length(rope) : SK_REQUIRED);
    double first = pair_that_turns(rope, setting(rope, "beta_fast", 32));
    double last = pair_that_turns(rope, setting(rope, "beta_slow", 1));
    if (sk_config_flag(rope->binder, rope->settings, "truncate", true)) {
        first = floor(first);
        last = ceil(last);
    }
    first = fmax(first, 0);
    last = fmin(last, 2.0 * (double)rope->pairs - 1);
    for (size_t i = 0; i < rope->pairs; i++)
        stretch(rope, i, factor, 1 - ((double)i - first) / (last == first ? 1e-3 : last - first));

    double over = json_object_get_double(sk_json_get(rope->settings, "mscale"));
    double under = json_object_get_double(sk_json_get(rope->settings, "mscale_all_dim"));
    double amplitude = over && under ? yarn_amplitude(factor, over) / yarn_amplitude(factor, under)
                                     : yarn_amplitude(factor, 1);
    rope->amplitude = setting(rope, "attention_factor", amplitude);
}

static const struct {
    const char *type;
    void (*scale)(rope_draft *rope);
} scalings[] = {{"linear", scale_linear}, {"llama3", scale_llama3}, {"yarn", scale_yarn}};

static const char *scaling_type(const rope_draft *rope) {
    const char *type = sk_config_text(rope->binder, rope->settings, "type", "default");
    return sk_config_text(rope->binder, rope->settings, "rope_type", type);
}

static void apply_scaling(rope_draft *rope) {
    const char *type = scaling_type(rope);
    for (size_t i = 0; i < SK_COUNT(scalings); i++)
        if (strcmp(type, scalings[i].type) == 0) {
            scalings[i].scale(rope);
            return;
        }
    if (strcmp(type, "default") != 0)
        sk_config_fail(rope->binder, SAKER_ERROR_UNSUPPORTED,
                       "the rope type \"%.60s\" is not supported (default, linear, llama3 and yarn "
                       "are)",
                       type);
}

/* GGUF keeps the outcome of llama3's scaling in place of its settings. */
static void apply_divisors(const rope_draft *rope) {
    if (!sk_bind_peek(rope->binder, SK_ROPE_DIVISORS))
        return;
    const float *divisors = sk_bind_vector(rope->binder, SK_ROPE_DIVISORS, (int32_t)rope->pairs);
    for (size_t i = 0; divisors && i < rope->pairs; i++) {
        if (!(divisors[i] > 0))
            sk_config_fail(rope->binder, SAKER_ERROR_FORMAT, "rope_freqs.weight must be positive");
        rope->frequencies[i] /= divisors[i];
    }
}

static const json_object *find_object(sk_binder *binder, const json_object *parent,
                                      const char *key) {
    const json_object *object = sk_json_get(parent, key);
    if (object && !json_object_is_type(object, json_type_object))
        sk_config_fail(binder, SAKER_ERROR_FORMAT, "\"%s\" must be an object", key);
    return object;
}

/* Older configs have their theta at the top, and one "rope_scaling". */
static void find_settings(rope_draft *rope, const sk_rope_traits *traits) {
    sk_binder *binder = rope->binder;
    const char *theta_key = traits->theta_key ? traits->theta_key : "rope_theta";
    rope->theta =
        sk_config_number(binder, binder->config, theta_key, traits->theta ? traits->theta : 1e4);
    rope->settings = find_object(binder, binder->config, "rope_parameters");
    if (traits->layer_type) {
        rope->settings = find_object(binder, rope->settings, traits->layer_type);
        rope->theta = setting(rope, "rope_theta", rope->theta);
    }
    const json_object *scaling = find_object(binder, binder->config, "rope_scaling");
    if (scaling && !traits->ignores_rope_scaling)
        rope->settings = scaling;
    rope->theta = setting(rope, "rope_theta", rope->theta);
}

static size_t count_pairs(const rope_draft *rope, const sk_rope_traits *traits) {
    static const char key[] = "partial_rotary_factor";
    sk_binder *binder = rope->binder;
    double preset_share = traits->share;
    int32_t size = traits->size ? traits->size : binder->network->shape.head_size;
    double share = sk_config_number(binder, binder->config, key, preset_share ? preset_share : 1);
    share = setting(rope, key, share);
    if (!preset_share && share != 1)
        sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED, "a \"%s\" is not supported in this family",
                       key);
    size_t elements = share <= 1 ? (size_t)(size * share) : 0;
    if (!elements || elements % 2)
        sk_config_fail(binder, SAKER_ERROR_FORMAT,
                       "\"%s\" must pick an even number of a head's elements", key);
    return elements / 2;
}

const sk_rope *sk_bind_rope(sk_binder *binder, sk_rope_traits traits) {
    rope_draft draft = {.binder = binder, .amplitude = 1};
    find_settings(&draft, &traits);
    draft.pairs = count_pairs(&draft, &traits);
    draft.frequencies = sk_bind_memory(binder, draft.pairs, sizeof *draft.frequencies);
    sk_rope *rope = sk_bind_memory(binder, 1, sizeof *rope);
    if (!rope)
        return NULL;
    for (size_t i = 0; i < draft.pairs; i++)
        draft.frequencies[i] = pow(draft.theta, -(double)i / (double)draft.pairs);
    apply_scaling(&draft);
    apply_divisors(&draft);
    *rope =
        (sk_rope){draft.frequencies, draft.pairs, draft.amplitude,
                  sk_config_flag(binder, draft.settings, "adjacent_pairs", traits.adjacent_pairs)};
    return rope;
}

double sk_rope_sharpening(sk_binder *binder) {
    rope_draft draft = {.binder = binder};
    find_settings(&draft, &(sk_rope_traits){0});
    double weight = json_object_get_double(sk_json_get(draft.settings, "mscale_all_dim"));
    if (weight == 0 || strcmp(scaling_type(&draft), "default") == 0)
        return 1;
    double amplitude = yarn_amplitude(setting(&draft, "factor", SK_REQUIRED), weight);
    return amplitude * amplitude;
}
