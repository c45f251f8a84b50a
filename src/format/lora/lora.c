#include "format/lora/lora.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/affix.h"
#include "format/lora/config.h"
#include "format/reader.h"
#include "saker/adapter.h"

#define CONFIG_NAME "adapter_config.json"

typedef struct layout {
    const char *format, *file;
    const char *prefix;    /* of every tensor's name */
    const char *down, *up; /* what follows the module's name and a dot */
    bool transposed;
} layout;

static const layout peft_layout = {
    "PEFT", "adapter_model.safetensors", "base_model.model.", "lora_A.weight", "lora_B.weight",
    false};
static const layout mlx_layout = {"MLX", "adapters.safetensors", "", "lora_a", "lora_b", true};

typedef struct reading {
    sk_lora *lora;
    const char *folder, *config_path;
    const layout *layout;
} reading;

/* NULL if memory ran out. */
static const char *path_of(const reading *self, const char *name) {
    size_t size = strlen(self->folder) + strlen(name) + 2;
    char *path = sk_arena_alloc(&self->lora->files->arena, size, 1);
    if (path)
        snprintf(path, size, "%s%s%s", self->folder, sk_ends_with(self->folder, "/") ? "" : "/",
                 name);
    return path;
}

static saker_status read_config(reading *self, saker_error *error) {
    sk_checkpoint *files = self->lora->files;
    struct stat info;
    if (stat(self->folder, &info) != 0)
        return sk_fail_file(error, self->folder, "open");
    if (!S_ISDIR(info.st_mode))
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "%s is a file; an adapter is the folder that holds its " CONFIG_NAME,
                       self->folder);
    const char *path = self->config_path = path_of(self, CONFIG_NAME);
    if (!path)
        return sk_fail_memory(error);
    sk_mapping file;
    SK_TRY(sk_reader_map(files, path, &file, error));
    SK_TRY(sk_json_parse((sk_bytes){file.data, file.size}, path, &files->config, error));
    self->layout = sk_lora_is_mlx(files->config) ? &mlx_layout : &peft_layout;
    self->lora->format = self->layout->format;
    return sk_error_context(sk_lora_check_config(files->config, error), error, "%s", path);
}

static saker_status read_tensors(const reading *self, saker_error *error) {
    const char *path = path_of(self, self->layout->file);
    const char *pickle = path_of(self, "adapter_model.bin");
    if (!path || !pickle)
        return sk_fail_memory(error);
    if (access(path, F_OK) != 0 && access(pickle, F_OK) == 0)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "%s: PyTorch .bin weights are not supported, so convert them to safetensors",
                       pickle);
    SK_TRY(sk_read_safetensors(self->lora->files, path, error));
    return sk_reader_sort_tensors(self->lora->files, error);
}

static saker_status check_matrix(const sk_tensor *tensor, saker_error *error) {
    if (!sk_type_is_float(tensor->type) || tensor->rank != 2)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "%s: %.200s must be a matrix of F32, F16 or BF16", tensor->path,
                       tensor->name);
    return SAKER_OK;
}

static saker_status measure(sk_lora_pair *pair, saker_error *error) {
    SK_TRY(check_matrix(pair->down, error));
    SK_TRY(check_matrix(pair->up, error));
    size_t first = pair->transposed, second = !pair->transposed;
    pair->rank = pair->down->shape[first];
    pair->inputs = pair->down->shape[second];
    pair->outputs = pair->up->shape[first];
    if (pair->up->shape[second] != pair->rank)
        return sk_fail(error, SAKER_ERROR_FORMAT, "%s: the two matrices of %.200s differ in rank",
                       pair->up->path, pair->module);
    if (pair->rank < 1 || pair->rank > SAKER_MAX_ADAPTER_RANK)
        return sk_fail(error, SAKER_ERROR_LIMIT, "%s: the rank of %.200s must be from 1 to %d",
                       pair->up->path, pair->module, SAKER_MAX_ADAPTER_RANK);
    return SAKER_OK;
}

/* Adds the pair when `tensor` is its first, and only checks that there is one for its second. */
static saker_status add_tensor(const reading *self, const sk_tensor *tensor, saker_error *error) {
    const layout *names = self->layout;
    sk_checkpoint *files = self->lora->files;
    bool is_down = sk_ends_with(tensor->name, names->down);
    size_t own = strlen(is_down ? names->down : names->up) + 1, length = strlen(tensor->name);
    if ((!is_down && !sk_ends_with(tensor->name, names->up)) || length <= own)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "%s: %.200s is not supported; only the %s and %s of linear layers are",
                       tensor->path, tensor->name, names->down, names->up);
    const char *module = sk_arena_copy(&files->arena, tensor->name, length - own);
    if (!module)
        return sk_fail_memory(error);
    const char *other_part = is_down ? names->up : names->down;
    const sk_tensor *other = sk_checkpoint_part(files, module, other_part);
    if (!other)
        return sk_fail(error, SAKER_ERROR_FORMAT, "%s: the tensor %.200s.%s is missing",
                       tensor->path, module, other_part);
    if (!is_down)
        return SAKER_OK;
    if (sk_starts_with(module, names->prefix))
        module += strlen(names->prefix);
    sk_lora_pair *pair = &self->lora->pairs[self->lora->count++];
    *pair = (sk_lora_pair){module, tensor, other, .transposed = names->transposed};
    SK_TRY(measure(pair, error));
    return sk_error_context(sk_lora_find_scale(files->config, pair, error), error, "%s",
                            self->config_path);
}

/* Text never passes a vision tower, and PEFT saves the frozen weights of a head that it adapts. */
static bool has_no_effect(const char *name) {
    return strstr(name, "visual.") || strstr(name, "vision_tower.") ||
           strstr(name, "multi_modal_projector.") || sk_ends_with(name, ".base_layer.weight") ||
           sk_ends_with(name, ".base_layer.bias");
}

saker_status sk_lora_open(const char *folder, sk_lora *lora, saker_error *error) {
    reading self = {.lora = lora, .folder = folder};
    SK_TRY(sk_checkpoint_open(NULL, SK_ATTACHMENTS_ONLY, &lora->files, error));
    SK_TRY(read_config(&self, error));
    SK_TRY(read_tensors(&self, error));
    sk_checkpoint *files = lora->files;
    lora->pairs = sk_arena_alloc(&files->arena, files->tensor_count, sizeof *lora->pairs);
    if (!lora->pairs)
        return sk_fail_memory(error);
    for (size_t i = 0; i < files->tensor_count; i++)
        if (!has_no_effect(files->tensors[i].name))
            SK_TRY(add_tensor(&self, &files->tensors[i], error));
    if (!lora->count)
        return sk_fail(error, SAKER_ERROR_FORMAT, "%s changes no layer of a text model", folder);
    return SAKER_OK;
}

void sk_lora_close(sk_lora *lora) {
    sk_checkpoint_close(lora->files);
}
