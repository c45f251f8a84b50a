/* The CPU back end. */
#ifndef SK_BACKEND_CPU_CPU_H
#define SK_BACKEND_CPU_CPU_H

#include "backend/mixture.h"
#include "base/pool.h"
#include "kernel/kernel.h"

/* Chooses from a list like sk_isas; NULL names the best that this CPU runs. A set that is not
 * proven is first compared with the reference, once in a process, and is an error if it differs. */
saker_status sk_select_kernels(const sk_isa *isas, const char *name, const sk_kernels **kernels,
                               saker_error *error);

/* Sees a projection's normalized input, [rows][stride], just before it is multiplied. It may use
 * the thread pool, and may replace what the projection's matrices hold. */
typedef struct sk_observer {
    saker_status (*observe)(void *context, const sk_projection *projection, const float *input,
                            size_t rows, size_t stride, saker_error *error);
    void *context;
} sk_observer;

typedef struct sk_cpu_options {
    const sk_kernels *kernels;
    sk_pool *pool;        /* borrowed for the back end's lifetime */
    bool exact;           /* f32 inputs to every matrix, and f32 pages */
    bool byte_cache;      /* 8-bit pages */
    bool rebuilds_keys;   /* latent attention takes its rebuilt form, and not the absorbed one */
    bool single_step;     /* no sequence takes a second step, so all layers can share their pages */
    sk_observer observer; /* optional */
} sk_cpu_options;

saker_status sk_cpu_create(const sk_cpu_options *options, sk_backend **backend, saker_error *error);

/* Adds the routed experts' outputs to the `carried` of the batch's rows, which are another back
 * end's. `affinities`, [rows][experts], are the router's logits. */
saker_status sk_cpu_mix_for_guest(sk_backend *backend, const sk_batch *batch,
                                  const sk_mixture *mixture, const float *affinities,
                                  saker_error *error);

#endif
