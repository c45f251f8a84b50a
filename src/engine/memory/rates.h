/* Brief measurements of this machine, in units a second. */
#ifndef SK_ENGINE_MEMORY_RATES_H
#define SK_ENGINE_MEMORY_RATES_H

#include "backend/backend.h"

/* Multiplies `tokens` rows by a made-up matrix like `form`, of about `bytes`. Gives the weights of
 * it that are done in a second. */
saker_status sk_measure_products(sk_backend *backend, sk_matrix form, size_t bytes, size_t tokens,
                                 double *rate, saker_error *error);

/* Reads bytes as experts are read: from `path`, or if that is NULL from a file that is made for a
 * moment in the cache folder. */
saker_status sk_measure_disk(const char *path, double *rate, saker_error *error);

#endif
