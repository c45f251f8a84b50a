/* Running the routed experts for another back end's rows. */
#include <string.h>

#include "backend/cpu/mixture/internal.h"

saker_status sk_cpu_mix_for_guest(sk_backend *backend, const sk_batch *batch,
                                  const sk_mixture *mixture, const float *affinities,
                                  saker_error *error) {
    sk_cpu *cpu = (sk_cpu *)backend;
    size_t experts = (size_t)mixture->routing.experts;
    sk_cpu_rows *logits = &cpu->registers[SK_AFFINITIES];
    sk_mixture routed = *mixture;
    routed.has_shared = routed.gated_shared = false;
    cpu->registers[SK_RESIDUAL].width = mixture->experts->matrices[SK_EXPERT_GATE]->columns;
    SK_TRY(backend->ops->resume(backend, batch, error));
    SK_TRY(sk_cpu_resize(logits, batch->count, experts, error));
    for (size_t row = 0; row < batch->count; row++)
        memcpy(sk_cpu_row(logits, row), affinities + row * experts, experts * sizeof *affinities);
    SK_TRY(backend->ops->mixture->route(backend, &routed, error));
    SK_TRY(backend->ops->mixture->mix(backend, &routed, error));
    backend->ops->suspend(backend, batch);
    return SAKER_OK;
}
