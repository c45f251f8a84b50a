#include "format/checkpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/affix.h"
#include "base/hash.h"
#include "format/gguf/header.h"
#include "format/reader.h"

static int compare_names(const void *left, const void *right) {
    return strcmp(((const sk_tensor *)left)->name, ((const sk_tensor *)right)->name);
}

saker_status sk_reader_sort_tensors(sk_checkpoint *checkpoint, saker_error *error) {
    sk_tensor *tensors = checkpoint->tensors;
    if (!tensors)
        return SAKER_OK;
    qsort(tensors, checkpoint->tensor_count, sizeof *tensors, compare_names);
    for (size_t i = 1; i < checkpoint->tensor_count; i++)
        if (compare_names(&tensors[i - 1], &tensors[i]) == 0)
            return sk_fail(error, SAKER_ERROR_FORMAT, "tensor %.200s is in both %s and %s",
                           tensors[i].name, tensors[i - 1].path, tensors[i].path);
    return SAKER_OK;
}

/* A copy of the absolute path; of `path` itself if it has none, as a pipe may not. */
static const char *keep_real_path(sk_checkpoint *checkpoint, const char *path) {
    char *real = realpath(path, NULL);
    const char *chosen = real ? real : path;
    const char *kept = sk_arena_copy(&checkpoint->arena, chosen, strlen(chosen));
    free(real);
    return kept;
}

/* Makes the path absolute without following a link at its end. In the Hugging Face cache only the
 * link has a name that tells what the file is, and that leads to a model's other parts. */
static saker_status keep_own_name(sk_checkpoint *checkpoint, const char *path, saker_error *error) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *folder =
        slash ? sk_arena_copy(&checkpoint->arena, path, (size_t)(name - path)) : ".";
    folder = folder ? keep_real_path(checkpoint, folder) : NULL;
    size_t size = folder ? strlen(folder) + strlen(name) + 2 : 0;
    char *joined = folder ? sk_arena_alloc(&checkpoint->arena, size, 1) : NULL;
    if (!joined)
        return sk_fail_memory(error);
    snprintf(joined, size, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name);
    checkpoint->path = joined;
    return SAKER_OK;
}

/* Goes by the contents, since the Hugging Face cache's files have hashes for names. */
static saker_status read_single_file(sk_checkpoint *checkpoint, const char *path,
                                     sk_checkpoint_parts parts, saker_error *error) {
    sk_mapping file;
    SK_TRY(sk_reader_map(checkpoint, path, &file, error));
    if (sk_is_packed_file(&file)) {
        SK_TRY(
            sk_error_context(sk_read_packed(checkpoint, &file, parts, error), error, "%s", path));
        return parts == SK_WITH_TENSORS ? sk_reader_parse_config(checkpoint, error) : SAKER_OK;
    }
    if (sk_is_gguf((sk_bytes){file.data, file.size})) {
        SK_TRY(keep_own_name(checkpoint, path, error));
        return sk_read_gguf(checkpoint, &file, parts, error);
    }
    if (file.size > 8 && memcmp(file.data + 4, "\0\0\0\0{", 5) == 0)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "%s is a lone safetensors file; name the folder that holds it and its "
                       "config.json",
                       path);
    return sk_fail(error, SAKER_ERROR_FORMAT, "%s is %s", path,
                   file.size ? "neither a model's folder, a GGUF file nor a packed .saker file"
                             : "empty");
}

static saker_status read_path(sk_checkpoint *checkpoint, const char *path,
                              sk_checkpoint_parts parts, saker_error *error) {
    struct stat info;
    if (stat(path, &info) != 0)
        return sk_fail_file(error, path, "open");
    checkpoint->path = keep_real_path(checkpoint, path);
    if (!checkpoint->path)
        return sk_fail_memory(error);
    if (S_ISDIR(info.st_mode))
        SK_TRY(sk_read_folder(checkpoint, parts, error));
    else
        SK_TRY(read_single_file(checkpoint, path, parts, error));
    SK_TRY(sk_reader_split_experts(checkpoint, error));
    return sk_reader_sort_tensors(checkpoint, error);
}

static saker_status open_path(const char *path, sk_checkpoint_parts parts, bool may_be_bare,
                              sk_checkpoint **checkpoint, saker_error *error) {
    *checkpoint = NULL;
    sk_checkpoint *opened = calloc(1, sizeof *opened);
    if (!opened)
        return sk_fail_memory(error);
    opened->path = "";
    opened->may_be_bare = may_be_bare;
    saker_status status = path ? read_path(opened, path, parts, error) : SAKER_OK;
    if (status == SAKER_OK)
        *checkpoint = opened;
    else
        sk_checkpoint_close(opened);
    return status;
}

saker_status sk_checkpoint_open(const char *path, sk_checkpoint_parts parts,
                                sk_checkpoint **checkpoint, saker_error *error) {
    return open_path(path, parts, false, checkpoint, error);
}

saker_status sk_checkpoint_open_or_bare(const char *path, sk_checkpoint **checkpoint,
                                        saker_error *error) {
    return open_path(path, SK_WITH_TENSORS, true, checkpoint, error);
}

bool sk_checkpoint_is_bare(const sk_checkpoint *checkpoint) {
    return checkpoint->is_bare;
}

void sk_checkpoint_close(sk_checkpoint *checkpoint) {
    if (!checkpoint)
        return;
    for (size_t i = 0; i < checkpoint->mapping_count; i++)
        sk_file_unmap(&checkpoint->mappings[i]);
    free(checkpoint->mappings);
    free(checkpoint->tensors);
    free(checkpoint->attachments);
    json_object_put(checkpoint->config);
    sk_checkpoint_close(checkpoint->table_holder);
    sk_arena_free(&checkpoint->arena);
    free(checkpoint);
}

saker_status sk_checkpoint_attach(sk_checkpoint *checkpoint, const char *name, const char *path,
                                  saker_error *error) {
    if (!path)
        return SAKER_OK;
    /* The real name of a pipe differs with each run, and tells the user nothing. */
    struct stat info;
    bool regular = stat(path, &info) == 0 && S_ISREG(info.st_mode);
    const char *kept_path = regular ? keep_real_path(checkpoint, path)
                                    : sk_arena_copy(&checkpoint->arena, path, strlen(path));
    if (!kept_path)
        return sk_fail_memory(error);
    sk_mapping file;
    SK_TRY(sk_file_read(path, SK_MAX_ATTACHMENT_BYTES, &file, error));
    SK_TRY(sk_reader_keep(checkpoint, path, &file, error));
    sk_attachment attachment = {
        name, kept_path, {file.data, file.size}, sk_hash(0, file.data, file.size)};
    return sk_reader_add_attachment(checkpoint, &attachment, error);
}

bool sk_tensor_is_table(const sk_tensor *tensor) {
    return sk_ends_with(tensor->name, ".engram.table.weight");
}

saker_status sk_checkpoint_replace(sk_checkpoint **checkpoint, sk_checkpoint *packed,
                                   saker_error *error) {
    sk_checkpoint *source = *checkpoint;
    size_t own_count = packed->tensor_count;
    *checkpoint = packed;
    packed->table_holder = source;
    for (size_t i = 0; i < source->tensor_count; i++)
        if (sk_tensor_is_table(&source->tensors[i]))
            SK_TRY(sk_reader_add_tensor(packed, &source->tensors[i], error));
    if (packed->tensor_count > own_count)
        return sk_reader_sort_tensors(packed, error);
    packed->table_holder = NULL;
    sk_checkpoint_close(source);
    return SAKER_OK;
}

uint64_t sk_checkpoint_table_identity(const sk_checkpoint *checkpoint) {
    return (checkpoint->table_holder ? checkpoint->table_holder : checkpoint)->weights_identity;
}

const char *sk_checkpoint_path(const sk_checkpoint *checkpoint) {
    return checkpoint->path;
}

bool sk_checkpoint_is_packed(const sk_checkpoint *checkpoint) {
    return checkpoint->variant != NULL;
}

uint64_t sk_checkpoint_identity(const sk_checkpoint *checkpoint) {
    uint64_t identity =
        sk_hash(checkpoint->weights_identity, checkpoint->path, strlen(checkpoint->path));
    for (size_t i = 0; i < checkpoint->attachment_count; i++) {
        const sk_attachment *attachment = &checkpoint->attachments[i];
        identity =
            sk_hash(identity ^ attachment->identity, attachment->name, strlen(attachment->name));
    }
    return identity;
}

const json_object *sk_checkpoint_config(const sk_checkpoint *checkpoint) {
    return checkpoint->config;
}

const sk_tensor *sk_checkpoint_tensor(const sk_checkpoint *checkpoint, const char *name) {
    if (!checkpoint->tensors)
        return NULL;
    sk_tensor wanted = {.name = name};
    return bsearch(&wanted, checkpoint->tensors, checkpoint->tensor_count, sizeof wanted,
                   compare_names);
}

const sk_tensor *sk_checkpoint_part(const sk_checkpoint *checkpoint, const char *module,
                                    const char *part) {
    char name[512];
    int size = snprintf(name, sizeof name, "%s.%s", module, part);
    return size < (int)sizeof name ? sk_checkpoint_tensor(checkpoint, name) : NULL;
}

const sk_tensor *sk_checkpoint_tensor_at(const sk_checkpoint *checkpoint, size_t index) {
    return index < checkpoint->tensor_count ? &checkpoint->tensors[index] : NULL;
}

const sk_attachment *sk_checkpoint_attachment(const sk_checkpoint *checkpoint, const char *name) {
    for (size_t i = 0; i < checkpoint->attachment_count; i++)
        if (strcmp(checkpoint->attachments[i].name, name) == 0)
            return &checkpoint->attachments[i];
    return NULL;
}

const sk_attachment *sk_checkpoint_attachment_at(const sk_checkpoint *checkpoint, size_t index) {
    return index < checkpoint->attachment_count ? &checkpoint->attachments[index] : NULL;
}

void sk_checkpoint_evict(const sk_checkpoint *checkpoint) {
    for (size_t i = 0; i < checkpoint->mapping_count; i++)
        sk_file_evict(checkpoint->mappings[i].data, checkpoint->mappings[i].size);
}

size_t sk_checkpoint_find_mapping(const sk_checkpoint *checkpoint, const void *data) {
    size_t index = 0;
    for (const sk_mapping *file; (file = sk_checkpoint_mapping_at(checkpoint, index)); index++)
        if ((uintptr_t)data - (uintptr_t)file->data < file->size)
            break;
    return index;
}

const sk_mapping *sk_checkpoint_mapping_at(const sk_checkpoint *checkpoint, size_t index) {
    return index < checkpoint->mapping_count ? &checkpoint->mappings[index] : NULL;
}
