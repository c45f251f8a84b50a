/* Whether a checkpoint is converted before it runs, and to what. */
#include "base/hash.h"
#include "engine/convert.h"
#include "format/packed_layout.h"
#include "quant/recipe.h"

/* Tiny-agent models are published as floats, and are meant to run at 8 bits. FP8 has no kernels. */
static bool runs_at_eight_bits(const sk_checkpoint *source, sk_storage storage) {
    return storage == SK_STORED_AS_FP8 ||
           (sk_is_tiny_agent(sk_checkpoint_config(source)) && !sk_checkpoint_is_packed(source));
}

bool sk_plan_conversion(sk_conversion *task, const sk_checkpoint *source) {
    const saker_model_options *options = task->options;
    sk_storage storage = sk_checkpoint_storage(source);
    task->source = source;
    task->bits = options->bits;
    if (task->bits && (storage == SK_STORED_AS_FOREIGN_CODES || storage == SK_STORED_PACKED)) {
        sk_notify(options, "the model is already quantized, and is used as stored");
        task->bits = 0;
    }
    if (!task->bits && !options->exact && runs_at_eight_bits(source, storage))
        task->bits = 8;
    if (task->bits == 2)
        sk_notify(options, "2 bits cost most models much of their quality");
    return task->bits || storage == SK_STORED_AS_FP8 || storage == SK_STORED_AS_FOREIGN_CODES;
}

sk_cache_request sk_conversion_request(const sk_conversion *task) {
    static const char *const variants[] = {"repacked", [2] = "2 bits", "3 bits",      "4 bits",
                                           "5 bits",   "6 bits",       [8] = "8 bits"};
    int32_t settings[] = {task->bits, SK_RECIPE_VERSION, SK_PACKED_VERSION};
    return (sk_cache_request){
        .source = sk_checkpoint_path(task->source),
        .variant = variants[task->bits],
        .key = sk_hash(sk_checkpoint_identity(task->source), settings, sizeof settings),
        .parts = SK_WITH_TENSORS};
}
