#include "hub/files.h"

#include <string.h>

#include "hub/gguf.h"

static const struct {
    const char *name;
    hub_files from;
} small_files[] = {
    {HUB_CONFIG_FILE, HUB_CONFIG},
    {"generation_config.json", HUB_CONFIG},
    {HUB_TOKENIZER_FILE, HUB_TOKENIZER},
    {"tokenizer_config.json", HUB_TOKENIZER},
    {"special_tokens_map.json", HUB_TOKENIZER},
    {"chat_template.jinja", HUB_TOKENIZER},
};

const char *hub_small_file(hub_files files, size_t index) {
    if (files == HUB_ADAPTER)
        return index == 0 ? HUB_ADAPTER_CONFIG_FILE : NULL;
    if (index >= sizeof small_files / sizeof *small_files || small_files[index].from > files)
        return NULL;
    return small_files[index].name;
}

static bool is_plain_name(const char *name) {
    return name[0] != '\0' && name[0] != '.' && !strpbrk(name, "/\\") &&
           strlen(name) <= HUB_MAX_NAME;
}

static saker_status add_values(json_object *map, const char *path, json_object *names,
                               saker_error *error) {
    if (!map || json_object_object_length(map) == 0)
        return hub_fail(error, SAKER_ERROR_FORMAT, "%s is not JSON with a weight_map", path);
    json_object_object_foreach(map, tensor, value) {
        const char *name = json_object_get_string(value);
        if (!json_object_is_type(value, json_type_string) || !is_plain_name(name))
            return hub_fail(error, SAKER_ERROR_FORMAT,
                            "%s: the shard of %s is not a file in the same folder", path, tensor);
        if (json_object_object_add(names, name, NULL) != 0)
            return hub_fail_memory(error);
    }
    return SAKER_OK;
}

saker_status hub_add_shards(const hub_snapshot *snapshot, json_object *names, saker_error *error) {
    hub_path path = hub_snapshot_file(snapshot, HUB_INDEX_FILE);
    json_object *index = json_object_from_file(path.text);
    saker_status status =
        add_values(hub_member(index, "weight_map", json_type_object), path.text, names, error);
    json_object_put(index);
    return status;
}

static bool holds(const hub_snapshot *snapshot, const char *name) {
    return hub_file_size(hub_snapshot_file(snapshot, name).text) >= 0;
}

static bool holds_all(const hub_snapshot *snapshot, json_object *names) {
    json_object_object_foreach(names, name, unused) {
        (void)unused;
        if (!holds(snapshot, name))
            return false;
    }
    return true;
}

bool hub_has_weights(const hub_snapshot *snapshot) {
    if (!holds(snapshot, HUB_CONFIG_FILE))
        return false;
    if (holds(snapshot, HUB_WEIGHTS_FILE))
        return true;
    json_object *shards = json_object_new_object();
    bool complete =
        shards && hub_add_shards(snapshot, shards, NULL) == SAKER_OK && holds_all(snapshot, shards);
    json_object_put(shards);
    return complete;
}

hub_path hub_tagged_file(const hub_snapshot *snapshot, hub_files files) {
    hub_path path = {""};
    const char *first;
    json_object *names = json_object_new_object();
    if (names && hub_gguf_add_cached(snapshot, files == HUB_WEIGHTS, names, NULL) == SAKER_OK &&
        hub_gguf_choose(snapshot, names, &first, NULL) == SAKER_OK)
        path = hub_snapshot_file(snapshot, first);
    json_object_put(names);
    return path;
}

bool hub_is_usable(const hub_snapshot *snapshot, hub_files files) {
    if (snapshot->commit[0] == '\0')
        return false;
    if (files == HUB_ADAPTER)
        return holds(snapshot, HUB_ADAPTER_CONFIG_FILE) &&
               (holds(snapshot, HUB_PEFT_FILE) || holds(snapshot, HUB_MLX_ADAPTER_FILE));
    if (snapshot->tag[0])
        return hub_tagged_file(snapshot, files).text[0];
    if (files == HUB_WEIGHTS)
        return hub_has_weights(snapshot);
    if (files == HUB_TOKENIZER && !hub_snapshot_is_absent(snapshot, HUB_TOKENIZER_FILE))
        return holds(snapshot, HUB_TOKENIZER_FILE);
    return holds(snapshot, HUB_CONFIG_FILE);
}

const char *hub_doubtful_file(const hub_snapshot *snapshot, hub_files files) {
    if (snapshot->tag[0])
        return NULL;
    const char *name;
    for (size_t i = 0; (name = hub_small_file(files, i)); i++)
        if (!holds(snapshot, name) && !hub_snapshot_is_absent(snapshot, name))
            break;
    return name;
}
