/* What the folder of a tiny-agent model leaves to its author's code: its type, its chat template
 * and its end token. */
#include <string.h>

#include "base/hash.h"
#include "format/reader.h"

extern const char sk_tiny_agent_template[];

bool sk_is_tiny_agent(const json_object *config) {
    const char *type = json_object_get_string(sk_json_get(config, "model_type"));
    if (type)
        return strcmp(type, "tiny_agent") == 0;
    return sk_json_get(config, "d_model") && sk_json_get(config, "kv_group");
}

static saker_status supply(sk_checkpoint *checkpoint, const char *name, const char *text,
                           saker_error *error) {
    if (sk_checkpoint_attachment(checkpoint, name))
        return SAKER_OK;
    size_t size = strlen(text);
    sk_attachment file = {
        name, "Saker's tiny-agent defaults", {text, size}, sk_hash(0, text, size)};
    return sk_reader_add_attachment(checkpoint, &file, error);
}

/* A config that cannot be parsed is reported by whatever needs it. */
saker_status sk_complete_tiny_agent(sk_checkpoint *checkpoint, saker_error *error) {
    const sk_attachment *file = sk_checkpoint_attachment(checkpoint, "config.json");
    if (!file || sk_checkpoint_attachment(checkpoint, "tokenizer_config.json"))
        return SAKER_OK;
    json_object *config = NULL;
    if (sk_json_parse(file->bytes, file->path, &config, NULL) == SAKER_ERROR_MEMORY)
        return sk_fail_memory(error);
    bool is_tiny_agent = sk_is_tiny_agent(config);
    json_object_put(config);
    if (!is_tiny_agent)
        return SAKER_OK;
    SK_TRY(supply(checkpoint, "chat_template.jinja", sk_tiny_agent_template, error));
    return supply(checkpoint, "tokenizer_config.json", "{\"eos_token\": \"<|im_end|>\"}", error);
}
