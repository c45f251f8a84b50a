#include "cli/model.h"
#include "cli/object.h"
#include "cli/output.h"
#include "cli/traffic.h"

static void add_shape(cli_object *result, const saker_model_info *info,
                      const saker_forecast *forecast) {
    cli_object shape = {0};
    cli_add_count(&shape, "parameters", info->parameters);
    cli_add_count(&shape, "active_parameters", forecast->active_parameters);
    cli_add_count(&shape, "layers", info->layers);
    cli_add_count(&shape, "width", info->width);
    cli_add_count(&shape, "mlp_width", info->mlp_width);
    cli_add_count(&shape, "heads", info->heads);
    cli_add_count(&shape, "kv_heads", info->kv_heads);
    cli_add_count(&shape, "head_size", info->head_size);
    cli_add_count(&shape, "vocabulary", info->vocabulary);
    cli_add_count(&shape, "trained_length", info->trained_length);
    cli_add_object(result, "shape", &shape);
}

static void add_memory(cli_object *result, const cli_model *model) {
    const saker_model_info *info = &model->info;
    uint64_t window = (uint64_t)cli_default_window(model);
    cli_add_bool(result, "quantized", info->quantized);
    cli_add_number(result, "bits_per_weight", info->bits_per_weight);
    cli_add_count(result, "weight_bytes", info->weight_bytes);
    cli_add_count(result, "state_bytes_per_token", info->state_bytes_per_token);
    cli_add_count(result, "default_window", window);
    cli_add_count(result, "memory_bytes",
                  info->weight_bytes + saker_model_state_needed(model->handle, window));
}

static void add_budget(cli_object *result, const saker_memory_info *memory) {
    cli_object budget = {0};
    cli_add_count(&budget, "budget_bytes", memory->budget_bytes);
    cli_add_count(&budget, "least_budget_bytes", memory->least_bytes);
    cli_add_bool(&budget, "fits", memory->budget_bytes >= memory->least_bytes);
    if (memory->expert_bytes) {
        cli_add_count(&budget, "whole_budget_bytes", memory->whole_bytes);
        cli_add_count(&budget, "expert_bytes", memory->expert_bytes);
        cli_add_bool(&budget, "streams", memory->expert_cache_bytes);
        cli_add_count(&budget, "expert_cache_bytes", memory->expert_cache_bytes);
    }
    cli_add_object(result, "budget", &budget);
}

static void add_forecast(cli_object *result, const saker_forecast *forecast) {
    cli_object disk = {0}, speed = {0};
    cli_add_count(&disk, "source_bytes", forecast->source_bytes);
    cli_add_count(&disk, "converted_bytes", forecast->converted_bytes);
    cli_add_object(result, "disk", &disk);
    if (forecast->weight_rate == 0) /* as on a GPU */
        return;
    cli_add_count(&speed, "weight_bytes_per_second", (uint64_t)forecast->weight_rate);
    if (forecast->disk_rate > 0) {
        cli_add_count(&speed, "disk_bytes_per_second", (uint64_t)forecast->disk_rate);
        cli_add_count(&speed, "read_bytes_per_token", (uint64_t)forecast->read_bytes_per_token);
    }
    cli_add_number(&speed, "expected_prefill_tps", forecast->prefill_rate);
    cli_add_number(&speed, "expected_decode_tps", forecast->decode_rate);
    cli_add_object(result, "speed", &speed);
}

static void add_capabilities(cli_object *result, const cli_model *model) {
    saker_tokenizer_info info = {.size = sizeof info};
    const saker_tokenizer *tokenizer;
    saker_error why_not;
    bool has_tokenizer = saker_model_tokenizer(model->handle, &tokenizer, &why_not) == SAKER_OK;
    if (has_tokenizer)
        saker_tokenizer_describe(tokenizer, &info);
    else
        cli_note("note: this model runs only on token ids: %s", why_not.message);
    cli_object capabilities = {0};
    cli_add_bool(&capabilities, "text", has_tokenizer);
    cli_add_bool(&capabilities, "chat", info.has_template);
    cli_add_bool(&capabilities, "tools", info.template_has_tools);
    cli_add_bool(&capabilities, "thinking", info.template_has_thinking);
    cli_add_bool(&capabilities, "mtp", model->info.has_mtp);
    cli_add_bool(&capabilities, "state_kept", true);
    cli_add_bool(&capabilities, "device_graphs", false);
    cli_add_object(result, "capabilities", &capabilities);
}

static saker_status info(const cli_call *call, saker_error *error) {
    cli_model model;
    CLI_TRY(cli_outline_model(call, &model, error));
    saker_forecast forecast = {.size = sizeof forecast};
    saker_status status = saker_model_forecast(model.handle, &forecast, error);
    if (status != SAKER_OK) {
        cli_model_free(&model);
        return status;
    }
    saker_memory_info memory = cli_memory_now(model.handle);
    cli_object result = {0};
    cli_add_text(&result, "model", model.name);
    cli_add_text(&result, "family", model.info.family);
    cli_add_bool(&result, "from_config_alone", forecast.from_config);
    add_shape(&result, &model.info, &forecast);
    add_memory(&result, &model);
    add_budget(&result, &memory);
    add_forecast(&result, &forecast);
    cli_add_text(&result, "backend", model.info.backend);
    cli_add_text(&result, "isa", model.info.isa);
    cli_add_count(&result, "threads", model.info.threads);
    add_capabilities(&result, &model);
    saker_model_free(model.handle);
    return cli_print_object(&result, call->json, error);
}

const cli_command cli_info_command = {
    .name = "info",
    .summary = "describe a model: shape, memory, disk, speed and capabilities",
    .operand = "[MODEL]",
    .details = "Describes a model without loading it, and of a repo downloads only the config\n"
               "and the tokenizer. memory_bytes is its weights and the state of one full default\n"
               "window. The expected speeds come from a brief measurement of this machine.\n",
    .examples = "  saker info HuggingFaceTB/SmolLM2-360M-Instruct --bits 4\n"
                "  saker info Qwen/Qwen3-30B-A3B --bits 4 --memory 8G\n"
                "  saker info small.saker --json\n",
    .uses = CLI_USES_ALL,
    .run = info,
};
