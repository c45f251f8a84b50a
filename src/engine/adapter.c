#include "engine/adapter.h"

#include <stdlib.h>

#include "model/adapter.h"

struct saker_adapter {
    const saker_model *model;
    const char *format;
    sk_adapter bound;
    sk_arena arena;
};

saker_status saker_adapter_load(const saker_model *model, const char *folder,
                                saker_adapter **loaded, saker_error *error) {
    *loaded = NULL;
    if (!model || !folder)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "an adapter needs a model and a folder");
    saker_adapter *adapter = calloc(1, sizeof *adapter);
    if (!adapter)
        return sk_fail_memory(error);
    sk_lora lora = {0};
    saker_status status = sk_lora_open(folder, &lora, error);
    if (status == SAKER_OK)
        status = sk_adapter_bind(&model->network, model->checkpoint, &lora, &adapter->arena,
                                 &adapter->bound, error);
    adapter->model = model;
    adapter->format = lora.format;
    sk_lora_close(&lora);
    if (status == SAKER_OK)
        *loaded = adapter;
    else
        saker_adapter_free(adapter);
    return status;
}

void saker_adapter_free(saker_adapter *adapter) {
    if (!adapter)
        return;
    sk_arena_free(&adapter->arena);
    free(adapter);
}

void saker_adapter_describe(const saker_adapter *adapter, saker_adapter_info *info) {
    saker_adapter_info ours = {.format = adapter->format,
                               .modules = adapter->bound.count,
                               .rank = adapter->bound.rank,
                               .bytes = adapter->arena.total};
    sk_info_write(info, &ours, sizeof ours);
}

const saker_adapter *saker_model_adapter(const saker_model *model) {
    return model->adapter;
}

saker_status sk_choose_adapter(const saker_model *model, const saker_adapter *wanted,
                               const sk_adapter **chosen, saker_error *error) {
    const saker_adapter *adapter = wanted ? wanted : model->adapter;
    if (adapter && adapter->model != model)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the adapter was loaded for another model");
    *chosen = adapter ? &adapter->bound : NULL;
    return SAKER_OK;
}
