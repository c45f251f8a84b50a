#include "cli/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/traffic.h"

const char *cli_named_model(const cli_call *call) {
    const char *from_environment = getenv("SAKER_MODEL");
    if (call->model)
        return call->model;
    return from_environment && *from_environment ? from_environment : NULL;
}

const char *cli_model_name(const cli_call *call) {
    const char *named = cli_named_model(call);
    return named ? named : CLI_DEFAULT_MODEL;
}

static bool has_model_suffix(const char *name) {
    const char *suffix = strrchr(name, '.');
    return suffix && (strcmp(suffix, ".saker") == 0 || strcmp(suffix, ".gguf") == 0 ||
                      strcmp(suffix, ".safetensors") == 0);
}

bool cli_is_path(const char *name) {
    return access(name, F_OK) == 0 || name[0] == '.' || name[0] == '~' || has_model_suffix(name) ||
           !hub_is_repo_id(name);
}

static void on_notice(void *user, const char *message) {
    (void)user;
    cli_note("note: %s", message);
}

static void on_download(void *user, const char *file, uint64_t done, uint64_t total) {
    (void)user;
    char detail[256];
    snprintf(detail, sizeof detail, "%s of %s, %s", cli_format_size(done).text,
             cli_format_size(total).text, file);
    cli_progress("downloading", total ? (double)done / (double)total : 0, detail);
}

static void on_load(void *user, const char *stage, double fraction) {
    (void)user;
    cli_progress(stage, fraction, "");
}

/* "models/small" is a valid repo id, but beside a folder "models" it is likelier a typing slip. */
static bool starts_in_a_folder(const char *id) {
    char folder[256];
    snprintf(folder, sizeof folder, "%.*s/", (int)strcspn(id, "/"), id);
    return access(folder, F_OK) == 0;
}

saker_status cli_locate_model(const char *name, hub_files files, bool refresh, char **path,
                              saker_error *error) {
    if (cli_is_path(name)) {
        if (access(name, F_OK) != 0)
            return cli_fail(error, SAKER_ERROR_IO, "%s: %s%s", name, strerror(errno),
                            strchr(name, '/') ? "" : " (a repo id has the form org/name)");
        *path = strdup(name);
        return *path ? SAKER_OK : cli_fail_memory(error);
    }
    hub_options options = {.files = files,
                           .refresh = refresh,
                           .on_progress = on_download,
                           .on_notice = on_notice,
                           .cancel = cli_interrupted};
    saker_status status = hub_fetch(name, &options, path, error);
    if (status != SAKER_OK && starts_in_a_folder(name))
        cli_set_message(error, "%s: no such file or folder, and as a repo id: %s", name,
                        error->message);
    return status;
}

static void note_shape(const cli_model *model) {
    const saker_model_info *info = &model->info;
    bool billions = info->parameters >= 999500000;
    cli_note("model: %s, %s, %.3g%c parameters, %d layers of width %d", model->name, info->family,
             (double)info->parameters / (billions ? 1e9 : 1e6), billions ? 'B' : 'M', info->layers,
             info->width);
    cli_note("weights: %s at %.2f bits, on %s with %d thread%s",
             cli_format_size(info->weight_bytes).text, info->bits_per_weight, info->isa,
             info->threads, info->threads == 1 ? "" : "s");
    saker_memory_info memory = cli_memory_now(model->handle);
    if (memory.expert_cache_bytes)
        cli_note("experts: %s stream from disk through a cache of %s, within a budget of %s",
                 cli_format_size(memory.expert_bytes).text,
                 cli_format_size(memory.expert_cache_bytes).text,
                 cli_format_size(memory.budget_bytes).text);
}

static void note_adapter(const char *name, const saker_adapter *adapter) {
    saker_adapter_info info = {.size = sizeof info};
    saker_adapter_describe(adapter, &info);
    cli_note("adapter: %s, %s, rank %zu on %zu matrices, %s", name, info.format, info.rank,
             info.modules, cli_format_size(info.bytes).text);
}

saker_model_options cli_model_options(const cli_call *call) {
    bool default_bits = !call->bits && (call->quantize || !cli_named_model(call));
    return (saker_model_options){.size = sizeof(saker_model_options),
                                 .bits = default_bits ? CLI_DEFAULT_BITS : call->bits,
                                 .threads = call->threads,
                                 .memory_bytes = call->memory.count,
                                 .wave_size = call->wave_size,
                                 .device = call->device,
                                 .isa = call->isa,
                                 .exact = call->exact,
                                 .kv_bits = call->kv_bits,
                                 .rebuilt_mla = call->mla && strcmp(call->mla, "rebuilt") == 0,
                                 .tokenizer_file = call->tokenizer_file,
                                 .template_file = call->template_file,
                                 .on_progress = on_load,
                                 .on_notice = on_notice,
                                 .cancel = cli_interrupted};
}

saker_status cli_outline_model(const cli_call *call, cli_model *model, saker_error *error) {
    *model = (cli_model){.name = cli_model_name(call), .info.size = sizeof model->info};
    saker_model_options options = cli_model_options(call);
    char *path, *adapter_path = NULL;
    CLI_TRY(cli_locate_model(model->name, HUB_TOKENIZER, false, &path, error));
    saker_status status = SAKER_OK;
    if (call->adapter)
        status = cli_locate_model(call->adapter, HUB_ADAPTER, false, &adapter_path, error);
    options.adapter = adapter_path;
    if (status == SAKER_OK)
        status = saker_model_outline(path, &options, &model->handle, error);
    free(adapter_path);
    free(path);
    CLI_TRY(status);
    saker_model_describe(model->handle, &model->info);
    if (call->adapter)
        note_adapter(call->adapter, saker_model_adapter(model->handle));
    return SAKER_OK;
}

saker_status cli_load_speculating_model(const cli_call *call, const cli_speculation *speculation,
                                        cli_model *model, saker_error *error) {
    *model = (cli_model){.name = cli_model_name(call), .info.size = sizeof model->info};
    saker_model_options options = cli_model_options(call);
    options.mtp = speculation->mtp;
    char *path, *draft_path = NULL, *adapter_path = NULL;
    CLI_TRY(cli_locate_model(model->name, HUB_WEIGHTS, false, &path, error));
    saker_status status = SAKER_OK;
    if (speculation->draft_model)
        status = cli_locate_model(speculation->draft_model, HUB_WEIGHTS, false, &draft_path, error);
    if (status == SAKER_OK && call->adapter)
        status = cli_locate_model(call->adapter, HUB_ADAPTER, false, &adapter_path, error);
    options.draft_model = draft_path;
    options.adapter = adapter_path;
    if (status == SAKER_OK)
        status = saker_model_load(path, &options, &model->handle, error);
    free(adapter_path);
    free(draft_path);
    free(path);
    CLI_TRY(status);
    saker_model_describe(model->handle, &model->info);
    note_shape(model);
    if (call->adapter)
        note_adapter(call->adapter, saker_model_adapter(model->handle));
    if (model->info.drafter_weight_bytes)
        cli_note("drafter: %s, %s", speculation->mtp ? "the MTP head" : speculation->draft_model,
                 cli_format_size(model->info.drafter_weight_bytes).text);
    return cli_load_skip(call, speculation, model->handle, &model->predictor, &model->skip, error);
}

void cli_model_free(cli_model *model) {
    saker_predictor_free(model->predictor);
    saker_model_free(model->handle);
}

saker_status cli_load_model(const cli_call *call, cli_model *model, saker_error *error) {
    return cli_load_speculating_model(call, &(cli_speculation){0}, model, error);
}

int32_t cli_default_window(const cli_model *model) {
    int32_t trained = model->info.trained_length;
    return trained && trained < CLI_DEFAULT_WINDOW ? trained : CLI_DEFAULT_WINDOW;
}

saker_status cli_check_window(int32_t window, int32_t sink_tokens, saker_error *error) {
    if (window && sink_tokens >= window)
        return cli_wrong_call(error, "--sink-tokens (%d) must be less than --max-context (%d)",
                              sink_tokens, window);
    return SAKER_OK;
}

void cli_note_if_untrained(const cli_model *model, size_t positions) {
    int32_t trained = model->info.trained_length;
    if (trained && positions > (size_t)trained)
        cli_note("note: the model was trained on %d positions, and may fail beyond them; "
                 "--max-context %d keeps it within them",
                 trained, trained);
}
