#include "models.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/number.h"

void fuzz_add_weights(sk_buffer *file, size_t size, uint32_t flags) {
    static uint16_t noise[FUZZ_MAX_WEIGHTS / 2], zeros[FUZZ_MAX_WEIGHTS / 2];
    for (size_t i = noise[0] ? SK_COUNT(noise) : 0; i < SK_COUNT(noise); i++)
        noise[i] = (uint16_t)(0x3800 | (sk_mix(i) & 0x85FF));
    sk_buffer_append(file, flags & FUZZ_ZEROS ? zeros : noise, SK_MIN(size, FUZZ_MAX_WEIGHTS));
}

static size_t rank_of(const json_object *entry) {
    const json_object *shape = sk_json_get(entry, "shape");
    return json_object_is_type(shape, json_type_array) ? json_object_array_length(shape) : 0;
}

size_t fuzz_side(const json_object *entry, size_t axis) {
    if (axis >= rank_of(entry))
        return 0;
    size_t side =
        json_object_get_uint64(json_object_array_get_idx(sk_json_get(entry, "shape"), axis));
    return SK_MIN(side, FUZZ_MAX_WEIGHTS);
}

size_t fuzz_element_count(const json_object *entry) {
    size_t count = 1;
    for (size_t axis = 0; axis < rank_of(entry); axis++)
        count = SK_MIN(count * fuzz_side(entry, axis), FUZZ_MAX_WEIGHTS);
    return count;
}

static void use_tokenizer(const saker_model *model) {
    static const char chat[] = "{\"messages\": [{\"role\": \"user\", \"content\": \"A café\"}]}";
    const saker_tokenizer *tokenizer;
    saker_prompt prompt;
    if (!fuzz_ok(saker_model_tokenizer(model, &tokenizer, &fuzz_error)))
        return;
    if (fuzz_ok(saker_encode_chat(tokenizer, chat, strlen(chat), &prompt, &fuzz_error)))
        saker_prompt_clear(&prompt);
    if (fuzz_ok(saker_encode(tokenizer, "a b", 3, SAKER_ENCODE_ADD_SPECIAL, &prompt, &fuzz_error)))
        saker_prompt_clear(&prompt);
}

static void run(saker_model *model, int32_t vocabulary) {
    const saker_token tokens[] = {0, vocabulary - 1, vocabulary / 2};
    float *logits = malloc((size_t)vocabulary * sizeof *logits);
    REQUIRE(logits);
    saker_sequence *sequence;
    MUST(saker_sequence_create(model, NULL, &sequence, &fuzz_error));
    if (fuzz_ok(saker_sequence_append(sequence, tokens, 2, NULL, NULL, &fuzz_error)))
        fuzz_ok(saker_sequence_append(sequence, tokens + 2, 1, logits, NULL, &fuzz_error));
    saker_sequence_free(sequence);
    free(logits);
}

void fuzz_use_model(const char *path, uint32_t flags) {
    saker_model_options options = {
        .size = sizeof options,
        .threads = 1,
        .isa = flags & FUZZ_PLAIN_C ? "ref" : NULL,
        .exact = flags & FUZZ_EXACT,
        .kv_bits = flags & FUZZ_BYTE_CACHE ? 8 : 0,
        .mtp = flags & FUZZ_MTP,
        .rebuilt_mla = flags & FUZZ_REBUILT_MLA,
        .memory_bytes = 1 << 30,
    };
    saker_model *model;
    bool outlines = flags & FUZZ_OUTLINE;
    if (fuzz_ok((outlines ? saker_model_outline : saker_model_load)(path, &options, &model,
                                                                    &fuzz_error))) {
        saker_model_info info = {.size = sizeof info};
        saker_model_describe(model, &info);
        REQUIRE(info.vocabulary > 0 && saker_model_state_needed(model, 1000) > 0);
        use_tokenizer(model);
        if (!outlines)
            run(model, info.vocabulary);
        saker_model_free(model);
    }
    fuzz_remove("cache");
}
