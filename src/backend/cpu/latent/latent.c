/* The operations of latent attention. Its two forms round differently, so one of them serves all
 * rows of a model, however many there are. */
#include "backend/cpu/latent/internal.h"

static saker_status attend(sk_backend *backend, const sk_latent_attention *op, saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    SK_TRY(sk_cpu_resize(&cpu->registers[SK_INNER], cpu->active_count, op->heads * op->values.size,
                         error));
    if (!cpu->active_count)
        return SAKER_OK;
    SK_TRY(sk_cpu_prepare_turns(cpu, op->rope, error));
    return cpu->options.rebuilds_keys ? sk_attend_rebuilt(cpu, op, error)
                                      : sk_attend_absorbed(cpu, op, error);
}

const sk_latent_ops sk_cpu_latent_ops = {sk_cpu_remember_latents, sk_cpu_choose, attend};
