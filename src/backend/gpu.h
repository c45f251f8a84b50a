/* The GPU back end, which records a step as a ggml graph. It is in ggml/; a build without that
 * library has no_gpu.c in its place. */
#ifndef SK_BACKEND_GPU_H
#define SK_BACKEND_GPU_H

#include "backend/cpu/cpu.h"
#include "backend/mixture.h"

/* Fails, saying why, unless there is a device. */
saker_status sk_gpu_find(saker_error *error);

/* The CPU that the options describe converts the weights, and runs the experts that stream. */
saker_status sk_gpu_create(const sk_cpu_options *options, sk_backend **backend, saker_error *error);

typedef struct sk_gpu_ops {
    sk_backend_ops common;
    /* Copy weights to the device, which a step would otherwise do when it first needs them. */
    saker_status (*place_matrix)(sk_backend *backend, const sk_matrix *matrix, saker_error *error);
    saker_status (*place_experts)(sk_backend *backend, const sk_mixture *mixture,
                                  saker_error *error);
} sk_gpu_ops;

/* What such a back end starts with. */
typedef struct sk_gpu_backend {
    sk_backend backend;
    uint64_t free_bytes;     /* of the device, before any weights; 0 if it does not tell */
    size_t rounded_matrices; /* that are there as Q8_0, since no type holds them exactly */
    uint64_t graphs_built, graphs_replayed;
} sk_gpu_backend;

static inline const sk_gpu_ops *sk_gpu_ops_of(const sk_backend *backend) {
    return (const sk_gpu_ops *)backend->ops;
}

#endif
