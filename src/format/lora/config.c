#include "format/lora/config.h"

#include <math.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/affix.h"

/* PEFT's options that are read here, that the tensors show anyway, or that matter only to
 * training. Any other must be off, so that one which PEFT adds later is refused, not ignored. */
static const char known_options[] =
    " alpha_pattern auto_mapping base_model_name_or_path bias ensure_weight_tying eva_config"
    " exclude_modules inference_mode init_lora_weights layers_pattern layers_to_transform"
    " lora_alpha lora_dropout megatron_core peft_type peft_version qalora_group_size r"
    " rank_pattern revision runtime_config target_modules task_type use_rslora ";

/* The other ways to start, such as PiSSA and LoftQ, change the model's own weights too. */
static const char plain_starts[] = " true false gaussian eva orthogonal ";

static bool is_on(const json_object *value) {
    if (json_object_is_type(value, json_type_array))
        return json_object_array_length(value) > 0;
    if (json_object_is_type(value, json_type_object))
        return json_object_object_length(value) > 0;
    return json_object_get_boolean(value);
}

static saker_status check_choice(const json_object *config, const char *key, const char *choices,
                                 saker_error *error) {
    const char *value = json_object_get_string(sk_json_get(config, key));
    if (value && !sk_has_word(choices, value))
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "\"%s\": \"%.60s\" is not supported", key,
                       value);
    return SAKER_OK;
}

bool sk_lora_is_mlx(const json_object *config) {
    return sk_json_get(config, "lora_parameters") || sk_json_get(config, "fine_tune_type");
}

saker_status sk_lora_check_config(const json_object *config, saker_error *error) {
    if (sk_lora_is_mlx(config))
        return check_choice(config, "fine_tune_type", " lora ", error);
    if (!sk_json_get(config, "peft_type"))
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "it has neither PEFT's \"peft_type\" nor MLX's \"lora_parameters\"");
    SK_TRY(check_choice(config, "peft_type", " LORA ", error));
    SK_TRY(check_choice(config, "bias", " none ", error));
    SK_TRY(check_choice(config, "init_lora_weights", plain_starts, error));
    json_object_object_foreach(config, key, value) {
        if (is_on(value) && !sk_has_word(known_options, key))
            return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "the option \"%.60s\" is not supported",
                           key);
    }
    return SAKER_OK;
}

/* A key is a regular expression for the end of a module's name, from a dot on. */
static saker_status match_key(const char *key, const char *module, bool *matches,
                              saker_error *error) {
    sk_buffer pattern = {0};
    sk_buffer_printf(&pattern, "^(.*\\.)?(%s)$", key);
    int reason = PCRE2_ERROR_HEAP_FAILED;
    PCRE2_SIZE offset;
    pcre2_code *code = pattern.failed ? NULL
                                      : pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size, 0,
                                                      &reason, &offset, NULL);
    pcre2_match_data *data = code ? pcre2_match_data_create(1, NULL) : NULL;
    int result = data ? pcre2_match(code, (PCRE2_SPTR)module, strlen(module), 0, 0, data, NULL) : 0;
    bool lacked_memory = code ? !data : reason == PCRE2_ERROR_HEAP_FAILED;
    pcre2_match_data_free(data);
    pcre2_code_free(code);
    sk_buffer_free(&pattern);
    if (lacked_memory)
        return sk_fail_memory(error);
    if (!code || result < PCRE2_ERROR_NOMATCH)
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"%.100s\" is no usable regular expression",
                       key);
    *matches = result >= 0;
    return SAKER_OK;
}

/* Reads `plain_key`, unless the object `patterns_key` has a number for the module. */
static saker_status read_setting(const json_object *config, const char *plain_key,
                                 const char *patterns_key, const char *module, double *setting,
                                 saker_error *error) {
    SK_TRY(sk_json_number(config, plain_key, setting, error));
    const json_object *patterns = sk_json_get(config, patterns_key);
    if (!patterns)
        return SAKER_OK;
    if (!json_object_is_type(patterns, json_type_object))
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"%s\" must be an object", patterns_key);
    json_object_object_foreach(patterns, key, unused) {
        (void)unused;
        bool matches = false;
        saker_status status = match_key(key, module, &matches, error);
        if (matches)
            status = sk_json_number(patterns, key, setting, error);
        if (matches || status != SAKER_OK)
            return sk_error_context(status, error, "\"%s\"", patterns_key);
    }
    return SAKER_OK;
}

static saker_status find_peft_scale(const json_object *config, sk_lora_pair *pair,
                                    saker_error *error) {
    double rank = 8, alpha = 8; /* PEFT's defaults */
    bool stabilized = false;
    SK_TRY(read_setting(config, "r", "rank_pattern", pair->module, &rank, error));
    SK_TRY(read_setting(config, "lora_alpha", "alpha_pattern", pair->module, &alpha, error));
    SK_TRY(sk_json_bool(config, "use_rslora", &stabilized, error));
    if (rank != (double)pair->rank)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "\"r\" is %g for %.200s, whose tensors have the rank %zu", rank,
                       pair->module, pair->rank);
    pair->scale = alpha / (stabilized ? sqrt(rank) : rank);
    return SAKER_OK;
}

saker_status sk_lora_find_scale(const json_object *config, sk_lora_pair *pair, saker_error *error) {
    if (!sk_lora_is_mlx(config))
        return find_peft_scale(config, pair, error);
    const json_object *parameters = sk_json_get(config, "lora_parameters");
    if (!sk_json_get(parameters, "scale"))
        return sk_fail(error, SAKER_ERROR_FORMAT, "\"lora_parameters\" has no \"scale\"");
    return sk_json_number(parameters, "scale", &pair->scale, error);
}
