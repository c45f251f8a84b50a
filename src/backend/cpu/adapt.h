/* The adapters' addends of a projection. Each row has its own adapter, or none, and every sum runs
 * in one order, so a row gets the same bits in any batch. */
#ifndef SK_BACKEND_CPU_ADAPT_H
#define SK_BACKEND_CPU_ADAPT_H

#include "backend/cpu/product.h"

/* Multiplies the active rows' inputs by their `down` matrices. `*adapted` says whether any row has
 * an addend. It uses the threads' scratch. */
saker_status sk_cpu_lower(sk_cpu *cpu, const sk_projection *op, bool *adapted, saker_error *error);

/* Adds the addends of one part to tile[token][SK_TILE_STRIDE], once the rows have been lowered. */
void sk_cpu_raise(const sk_cpu *cpu, const sk_projection *op, size_t part, sk_region at,
                  float *tile);

#endif
