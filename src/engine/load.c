/* Loading: from a path to a bound model, through the cache where the weights need packing. */
#include "engine/load.h"

#include <string.h>

#include "backend/gpu.h"
#include "base/cpu.h"
#include "engine/draft/attach.h"
#include "engine/memory/placement.h"
#include "engine/memory/residency.h"
#include "text/text.h"

typedef struct loader {
    sk_conversion conversion;
    sk_checkpoint *checkpoint;
    bool told_of_wait;
} loader;

static bool wants_gpu(const saker_model_options *options) {
    return options->device && strcmp(options->device, "gpu") == 0;
}

static saker_status check_device(const saker_model_options *options, saker_error *error) {
    if (!options->device || strcmp(options->device, "cpu") == 0)
        return SAKER_OK;
    if (!wants_gpu(options))
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the device must be cpu or gpu, not \"%.60s\"",
                       options->device);
    if (options->rebuilt_mla)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "on a GPU, latent attention has only its absorbed form");
    return sk_gpu_find(error);
}

static saker_status check_options(const saker_model_options *options, saker_error *error) {
    if (options->bits && !sk_bits_supported(options->bits))
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "bits must be 2, 3, 4, 5, 6 or 8, not %d",
                       options->bits);
    if (options->kv_bits && options->kv_bits != 16 && options->kv_bits != 8)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the cache's bits must be 16 or 8, not %d",
                       options->kv_bits);
    if (options->kv_bits == 8 && options->exact)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "an exact run cannot have an 8-bit cache");
    if (options->mtp && options->draft_model)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "mtp cannot go with a draft_model");
    if (options->wave_size < 0)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "wave_size cannot be negative");
    if (options->threads < 0 || options->threads > SK_MAX_THREADS)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "threads must be from 1 to %d, not %d",
                       SK_MAX_THREADS, options->threads);
    return check_device(options, error);
}

static saker_status fill(void *context, sk_packed_writer *writer, saker_error *error) {
    return sk_convert(&((loader *)context)->conversion, writer, error);
}

static bool on_wait(void *context) {
    loader *load = context;
    const saker_model_options *options = load->conversion.options;
    if (!load->told_of_wait)
        sk_notify(options, "waiting for another process that is packing this model");
    load->told_of_wait = true;
    return options->cancel && options->cancel(options->user);
}

/* Replaces the checkpoint by its packed form, if it has to be packed to run as asked. */
static saker_status pack_if_needed(loader *load, saker_error *error) {
    if (!sk_plan_conversion(&load->conversion, load->checkpoint))
        return SAKER_OK;
    sk_cache_request request = sk_conversion_request(&load->conversion);
    request.fill = fill;
    request.on_wait = on_wait;
    request.context = load;
    sk_checkpoint *packed;
    SK_TRY(sk_cache_get(&request, &packed, error));
    return sk_checkpoint_replace(&load->checkpoint, packed, error);
}

saker_status sk_finish_binding(sk_checkpoint *checkpoint, const saker_model_options *options,
                               const sk_compute *compute, saker_model **bound, saker_error *error) {
    SK_TRY(sk_checkpoint_attach(checkpoint, "chat_template.jinja", options->template_file, error));

    sk_cpu_options cpu = {compute->kernels, compute->pool, .exact = options->exact,
                          .byte_cache = options->kv_bits == 8,
                          .rebuilds_keys = options->rebuilt_mla};
    SK_TRY(sk_model_bind(checkpoint, &cpu, wants_gpu(options), bound, error));
    saker_model *model = *bound;
    model->checkpoint = checkpoint;
    model->exact = options->exact;
    if (sk_text_open(model->checkpoint, &model->tokenizer, &model->tokenizer_error) != SAKER_OK)
        model->tokenizer = NULL;
    return SAKER_OK;
}

static saker_status open_and_bind(loader *load, const char *path, saker_model **loaded,
                                  saker_error *error) {
    const saker_model_options *options = load->conversion.options;
    SK_TRY(sk_checkpoint_open(path, SK_WITH_TENSORS, &load->checkpoint, error));

    /* The tokenizer shapes the calibration, so it is part of what is packed. The template is left
     * out, so that trying another does not quantize the model again. */
    SK_TRY(
        sk_checkpoint_attach(load->checkpoint, "tokenizer.json", options->tokenizer_file, error));
    SK_TRY(pack_if_needed(load, error));
    return sk_finish_binding(load->checkpoint, options, &load->conversion.compute, loaded, error);
}

/* The model borrows the pool. */
static saker_status load_model(const char *path, const saker_model_options *options,
                               sk_compute compute, saker_model **loaded, saker_error *error) {
    loader load = {.conversion = {.options = options, .compute = compute}};
    saker_status status = open_and_bind(&load, path, loaded, error);
    if (status != SAKER_OK)
        sk_checkpoint_close(load.checkpoint);
    return status;
}

static saker_status load_drafter(saker_model *model, saker_model_options options,
                                 sk_compute compute, saker_error *error) {
    if (options.mtp)
        return sk_attach_mtp(model, error);
    if (!options.draft_model)
        return SAKER_OK;
    options.tokenizer_file = options.template_file = NULL;
    saker_model *smaller;
    SK_TRY(load_model(options.draft_model, &options, compute, &smaller, error));
    return sk_error_context(sk_attach_draft_model(model, smaller, error), error, "%s",
                            options.draft_model);
}

saker_status sk_begin_loading(const char *path, const saker_model_options *given,
                              saker_model_options *options, sk_compute *compute,
                              saker_error *error) {
    SK_TRY(sk_options_read(options, sizeof *options, given, error));
    if (!path)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the model's path is NULL");
    SK_TRY(check_options(options, error));
    SK_TRY(sk_select_kernels(sk_isas, options->isa, &compute->kernels, error));
    int threads = options->threads ? options->threads : SK_MIN(sk_cpu_count(), SK_MAX_THREADS);
    return sk_pool_create(threads, &compute->pool, error);
}

saker_status sk_end_loading(saker_status status, saker_model *made, sk_pool *pool,
                            saker_model **model) {
    if (status != SAKER_OK) {
        saker_model_free(made);
        sk_pool_free(pool);
        return status;
    }
    made->pool = pool;
    *model = made;
    return SAKER_OK;
}

saker_status saker_model_load(const char *path, const saker_model_options *given,
                              saker_model **model, saker_error *error) {
    *model = NULL;
    saker_model_options options;
    sk_compute compute;
    SK_TRY(sk_begin_loading(path, given, &options, &compute, error));
    saker_model *loaded = NULL;
    saker_status status = load_model(path, &options, compute, &loaded, error);
    if (status == SAKER_OK)
        status = load_drafter(loaded, options, compute, error);
    if (status == SAKER_OK && options.adapter)
        status = saker_adapter_load(loaded, options.adapter, &loaded->adapter, error);
    if (status == SAKER_OK)
        status = sk_settle_residency(loaded, &options, error);
    if (status == SAKER_OK)
        status = sk_place_weights(loaded, &options, error);
    return sk_end_loading(status, loaded, compute.pool, model);
}
