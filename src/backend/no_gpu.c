/* Stands in for ggml/ in a build without that library. */
#include "backend/gpu.h"

#ifndef SK_HAS_GGML

saker_status sk_gpu_find(saker_error *error) {
    return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                   "this build cannot use a GPU: install ggml, and build again (see docs/gpu.md)");
}

saker_status sk_gpu_create(const sk_cpu_options *options, sk_backend **backend,
                           saker_error *error) {
    (void)options;
    *backend = NULL;
    return sk_gpu_find(error);
}

#endif
