/* What loading, outlining and packing a model have in common. */
#ifndef SK_ENGINE_LOAD_H
#define SK_ENGINE_LOAD_H

#include "engine/convert.h"

/* Reads and checks the caller's options, chooses the kernels and starts the threads. */
saker_status sk_begin_loading(const char *path, const saker_model_options *given,
                              saker_model_options *options, sk_compute *compute,
                              saker_error *error);

/* Attaches the options' template, and makes a model with its tokenizer. On success that owns the
 * checkpoint, and borrows the pool. */
saker_status sk_finish_binding(sk_checkpoint *checkpoint, const saker_model_options *options,
                               const sk_compute *compute, saker_model **bound, saker_error *error);

/* Hands `*made` and the pool to the caller, or after a failure frees both. Returns `status`. */
saker_status sk_end_loading(saker_status status, saker_model *made, sk_pool *pool,
                            saker_model **model);

#endif
