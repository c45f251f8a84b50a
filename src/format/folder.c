/* A model's folder, as Hugging Face and MLX lay it out. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/affix.h"
#include "base/hash.h"
#include "base/number.h"
#include "format/reader.h"

#define WEIGHTS_NAME "model.safetensors"
#define INDEX_NAME "model.safetensors.index.json"

static const char *const attachment_names[] = {
    "config.json",           "generation_config.json",  "tokenizer.json",
    "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja",
};

/* Sets `*path` to NULL if the folder has no such name. A broken link counts as present, so that
 * it is reported rather than passed over. */
static saker_status find(sk_checkpoint *checkpoint, const char *name, const char **path,
                         saker_error *error) {
    size_t size = strlen(checkpoint->path) + strlen(name) + 2;
    char *joined = sk_arena_alloc(&checkpoint->arena, size, 1);
    if (!joined)
        return sk_fail_memory(error);
    snprintf(joined, size, "%s/%s", checkpoint->path, name);
    struct stat info;
    *path = lstat(joined, &info) == 0 ? joined : NULL;
    bool is_known = *path || errno == ENOENT || errno == ENAMETOOLONG;
    return is_known ? SAKER_OK : sk_fail_file(error, joined, "open");
}

static saker_status read_attachment(sk_checkpoint *checkpoint, const char *name,
                                    saker_error *error) {
    const char *path;
    SK_TRY(find(checkpoint, name, &path, error));
    if (!path)
        return SAKER_OK;
    sk_mapping file;
    SK_TRY(sk_reader_map(checkpoint, path, &file, error));
    if (file.size > SK_MAX_ATTACHMENT_BYTES)
        return sk_fail(error, SAKER_ERROR_LIMIT, "%s is over the limit of %zu bytes", path,
                       SK_MAX_ATTACHMENT_BYTES);
    sk_attachment attachment = {
        name, path, {file.data, file.size}, sk_hash(0, file.data, file.size)};
    sk_file_evict(file.data, file.size);
    return sk_reader_add_attachment(checkpoint, &attachment, error);
}

static saker_status read_shard(sk_checkpoint *checkpoint, const char *name, saker_error *error) {
    const char *path;
    SK_TRY(find(checkpoint, name, &path, error));
    checkpoint->is_bare |= !path && checkpoint->may_be_bare;
    if (checkpoint->is_bare) {
        checkpoint->tensor_count = 0;
        return SAKER_OK;
    }
    if (!path)
        return sk_fail(error, SAKER_ERROR_IO,
                       "%s/%.200s is missing, though " INDEX_NAME " lists it; download it again",
                       checkpoint->path, name);
    return sk_read_safetensors(checkpoint, path, error);
}

/* Fills `shards` with the distinct values of the index's weight map, as keys. */
static saker_status list_shards(const json_object *index, const char *path, json_object *shards,
                                saker_error *error) {
    json_object *map = sk_json_get(index, "weight_map");
    if (!json_object_is_type(map, json_type_object) || json_object_object_length(map) == 0)
        return sk_fail(error, SAKER_ERROR_FORMAT, "%s has no \"weight_map\" that names shards",
                       path);
    json_object_object_foreach(map, tensor, shard) {
        const char *name = json_object_get_string(shard);
        if (!json_object_is_type(shard, json_type_string) || !*name || strchr(name, '/') ||
            strcmp(name, "..") == 0)
            return sk_fail(error, SAKER_ERROR_FORMAT,
                           "%s: the shard of %.200s must be a file inside the folder, not %.200s",
                           path, tensor, name ? name : "null");
        if (json_object_object_add(shards, name, NULL) != 0)
            return sk_fail_memory(error);
    }
    return SAKER_OK;
}

static saker_status read_listed_shards(sk_checkpoint *checkpoint, const json_object *index,
                                       const char *path, json_object *shards, saker_error *error) {
    SK_TRY(list_shards(index, path, shards, error));
    json_object_object_foreach(shards, name, unused) {
        (void)unused;
        SK_TRY(read_shard(checkpoint, name, error));
    }
    return SAKER_OK;
}

static saker_status read_index(sk_checkpoint *checkpoint, const char *path, saker_error *error) {
    sk_mapping file;
    json_object *index;
    SK_TRY(sk_reader_map(checkpoint, path, &file, error));
    SK_TRY(sk_json_parse((sk_bytes){file.data, file.size}, path, &index, error));
    json_object *shards = json_object_new_object();
    saker_status status =
        shards ? read_listed_shards(checkpoint, index, path, shards, error) : sk_fail_memory(error);
    json_object_put(shards);
    json_object_put(index);
    return status;
}

/* What a folder may hold in place of the weights that we read, the most telling first. */
static const struct {
    const char *suffix, *advice;
} other_weights[] = {
    {".safetensors", "other safetensors files are read only if the index lists them"},
    {".saker", "to use the packed file in it, name that file"},
    {".gguf", "to use a GGUF file in it, name that file"},
    {".bin", "its PyTorch .bin weights are not supported, so convert them to safetensors"},
    {".pth", "its PyTorch .pth weights are not supported, so convert them to safetensors"},
};

static saker_status explain_missing_weights(const char *folder, saker_error *error) {
    DIR *listing = opendir(folder);
    if (!listing)
        return sk_fail_file(error, folder, "open");
    size_t best = SK_COUNT(other_weights);
    for (struct dirent *entry; (entry = readdir(listing));)
        for (size_t i = 0; i < best; i++)
            if (sk_ends_with(entry->d_name, other_weights[i].suffix))
                best = i;
    closedir(listing);
    return sk_fail(
        error, SAKER_ERROR_FORMAT, "%s has no " WEIGHTS_NAME " or " INDEX_NAME "; %s", folder,
        best < SK_COUNT(other_weights) ? other_weights[best].advice : "it holds no weights");
}

saker_status sk_read_folder(sk_checkpoint *checkpoint, sk_checkpoint_parts parts,
                            saker_error *error) {
    for (size_t i = 0; i < SK_COUNT(attachment_names); i++)
        SK_TRY(read_attachment(checkpoint, attachment_names[i], error));
    SK_TRY(sk_complete_tiny_agent(checkpoint, error));
    if (parts == SK_ATTACHMENTS_ONLY)
        return SAKER_OK;
    const char *weights, *index;
    SK_TRY(find(checkpoint, WEIGHTS_NAME, &weights, error));
    SK_TRY(find(checkpoint, INDEX_NAME, &index, error));
    checkpoint->is_bare = !weights && !index && checkpoint->may_be_bare &&
                          sk_checkpoint_attachment(checkpoint, "config.json");
    if (checkpoint->is_bare)
        return sk_reader_parse_config(checkpoint, error);
    if (!weights && !index)
        return explain_missing_weights(checkpoint->path, error);
    SK_TRY(sk_reader_parse_config(checkpoint, error));
    /* The single file comes first, as in transformers: converters leave stale indexes behind. */
    return weights ? sk_read_safetensors(checkpoint, weights, error)
                   : read_index(checkpoint, index, error);
}
