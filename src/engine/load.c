/* Loading: from a path to a bound model, through the cache where the weights need packing. */
#include "base/cpu.h"
#include "base/hash.h"
#include "base/number.h"
#include "engine/convert.h"
#include "engine/draft/attach.h"
#include "engine/memory/residency.h"
#include "format/cache.h"
#include "format/fp8.h"
#include "format/packed_layout.h"
#include "quant/recipe.h"
#include "text/text.h"

#include <stdio.h>

typedef struct loader {
    sk_conversion conversion;
    sk_checkpoint *checkpoint;
    bool told_of_wait;
} loader;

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
    return SAKER_OK;
}

static bool has_packed_tensors(const sk_checkpoint *checkpoint) {
    const sk_tensor *tensor;
    for (size_t i = 0; (tensor = sk_checkpoint_tensor_at(checkpoint, i)); i++)
        if (tensor->type == SK_TYPE_PACKED)
            return true;
    return false;
}

/* Tiny-agent models are published as floats, and are meant to run at 8 bits. FP8 has no kernels. */
static bool runs_at_eight_bits(const loader *load) {
    bool meant = sk_is_tiny_agent(sk_checkpoint_config(load->checkpoint)) ||
                 sk_has_fp8_matrices(load->checkpoint);
    return meant && !sk_checkpoint_is_packed(load->checkpoint) && !load->conversion.options->exact;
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
    sk_conversion *conversion = &load->conversion;
    bool foreign = sk_has_foreign_matrices(load->checkpoint);
    conversion->source = load->checkpoint;
    conversion->bits = conversion->options->bits;
    bool integers = foreign && !sk_has_fp8_matrices(load->checkpoint);
    if (conversion->bits && (integers || has_packed_tensors(load->checkpoint))) {
        sk_notify(conversion->options, "the model is already quantized, and is used as stored");
        conversion->bits = 0;
    }
    if (!conversion->bits && runs_at_eight_bits(load))
        conversion->bits = 8;
    if (!conversion->bits && !foreign)
        return SAKER_OK;
    if (conversion->bits == 2)
        sk_notify(conversion->options, "2 bits cost most models much of their quality");

    char variant[32] = "repacked";
    if (conversion->bits)
        snprintf(variant, sizeof variant, "%d bits", conversion->bits);
    int32_t settings[] = {conversion->bits, SK_RECIPE_VERSION, SK_PACKED_VERSION};
    sk_cache_request request = {
        .source = sk_checkpoint_path(load->checkpoint),
        .variant = variant,
        .key = sk_hash(sk_checkpoint_identity(load->checkpoint), settings, sizeof settings),
        .parts = SK_WITH_TENSORS,
        .fill = fill,
        .on_wait = on_wait,
        .context = load,
    };
    sk_checkpoint *packed;
    SK_TRY(sk_cache_get(&request, &packed, error));
    return sk_checkpoint_replace(&load->checkpoint, packed, error);
}

static saker_status open_and_bind(loader *load, const char *path, saker_model **loaded,
                                  saker_error *error) {
    const saker_model_options *options = load->conversion.options;
    const sk_compute *compute = &load->conversion.compute;
    SK_TRY(sk_checkpoint_open(path, SK_WITH_TENSORS, &load->checkpoint, error));

    /* The tokenizer shapes the calibration, so it is part of what is packed. The template is left
     * out, so that trying another does not quantize the model again. */
    SK_TRY(
        sk_checkpoint_attach(load->checkpoint, "tokenizer.json", options->tokenizer_file, error));
    SK_TRY(pack_if_needed(load, error));
    SK_TRY(sk_checkpoint_attach(load->checkpoint, "chat_template.jinja", options->template_file,
                                error));

    sk_cpu_options cpu = {compute->kernels, compute->pool, .exact = options->exact,
                          .byte_cache = options->kv_bits == 8,
                          .rebuilds_keys = options->rebuilt_mla};
    SK_TRY(sk_model_bind(load->checkpoint, &cpu, loaded, error));
    saker_model *model = *loaded;
    model->checkpoint = load->checkpoint;
    model->exact = options->exact;
    if (sk_text_open(model->checkpoint, &model->tokenizer, &model->tokenizer_error) != SAKER_OK)
        model->tokenizer = NULL;
    return SAKER_OK;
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

saker_status saker_model_load(const char *path, const saker_model_options *given,
                              saker_model **model, saker_error *error) {
    *model = NULL;
    saker_model_options options;
    SK_TRY(sk_options_read(&options, sizeof options, given, error));
    if (!path)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the model's path is NULL");
    SK_TRY(check_options(&options, error));
    sk_compute compute = {0};
    SK_TRY(sk_select_kernels(sk_isas, options.isa, &compute.kernels, error));
    int threads = options.threads ? options.threads : SK_MIN(sk_cpu_count(), SK_MAX_THREADS);
    SK_TRY(sk_pool_create(threads, &compute.pool, error));

    saker_model *loaded = NULL;
    saker_status status = load_model(path, &options, compute, &loaded, error);
    if (status == SAKER_OK)
        status = load_drafter(loaded, options, compute, error);
    if (status == SAKER_OK && options.adapter)
        status = saker_adapter_load(loaded, options.adapter, &loaded->adapter, error);
    if (status == SAKER_OK)
        status = sk_settle_residency(loaded, &options, error);
    if (status != SAKER_OK) {
        saker_model_free(loaded);
        sk_pool_free(compute.pool);
        return status;
    }
    loaded->pool = compute.pool;
    *model = loaded;
    return SAKER_OK;
}
