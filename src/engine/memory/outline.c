/* A model whose weights have the forms that loading would give them, and no values. */
#include "saker/outline.h"

#include "engine/load.h"
#include "engine/memory/budget.h"
#include "quant/recipe.h"

static uint64_t stored_bytes(const sk_weight *weight) {
    const sk_foreign_matrix *foreign = &weight->foreign;
    size_t rows = weight->matrix.rows, columns = weight->matrix.columns;
    if (foreign->read)
        return sk_packed_bytes(&foreign->encoding, rows, columns);
    return foreign->read_row ? rows * columns : sk_matrix_bytes(&weight->matrix);
}

static void convert_forms(saker_model *model, const saker_model_options *options) {
    sk_conversion task = {.options = options};
    bool converts = sk_plan_conversion(&task, model->checkpoint);
    for (sk_weight *weight = model->network.weights; weight; weight = weight->next) {
        model->source_bytes += stored_bytes(weight);
        if (!converts || weight->role == SK_ROLE_TABLE)
            continue;
        weight->matrix = sk_converted_form(task.bits, weight, &model->network.shape);
        model->converted_bytes += sk_matrix_bytes(&weight->matrix);
    }
}

static saker_status outline(const char *path, const saker_model_options *options,
                            const sk_compute *compute, saker_model **model, saker_error *error) {
    sk_checkpoint *checkpoint;
    SK_TRY(sk_checkpoint_open_or_bare(path, &checkpoint, error));
    saker_status status =
        sk_checkpoint_attach(checkpoint, "tokenizer.json", options->tokenizer_file, error);
    if (status == SAKER_OK)
        status = sk_finish_binding(checkpoint, options, compute, model, error);
    if (status != SAKER_OK) {
        sk_checkpoint_close(checkpoint);
        return status;
    }
    (*model)->is_outline = true;
    convert_forms(*model, options);
    sk_needs needs = sk_model_needs(*model);
    (*model)->memory = sk_divide_budget(&needs, sk_choose_budget(*model, options));
    if (!options->adapter)
        return SAKER_OK;
    return saker_adapter_load(*model, options->adapter, &(*model)->adapter, error);
}

saker_status saker_model_outline(const char *path, const saker_model_options *given,
                                 saker_model **model, saker_error *error) {
    *model = NULL;
    saker_model_options options;
    sk_compute compute;
    SK_TRY(sk_begin_loading(path, given, &options, &compute, error));
    saker_model *made = NULL;
    saker_status status = outline(path, &options, &compute, &made, error);
    return sk_end_loading(status, made, compute.pool, model);
}
