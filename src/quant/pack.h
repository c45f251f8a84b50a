/* Making packed matrices. */
#ifndef SK_QUANT_PACK_H
#define SK_QUANT_PACK_H

#include <string.h>

#include "format/foreign.h"
#include "quant/statistics.h"

/* A packed matrix with the memory that it lies in. Starts as {0}; free `memory`. */
typedef struct sk_packed {
    sk_matrix matrix;
    sk_pages memory;
} sk_packed;

/* Replaces `packed` by a matrix of zeros. */
static inline saker_status sk_packed_reset(sk_packed *packed, size_t rows, size_t columns,
                                           sk_encoding encoding, saker_error *error) {
    size_t bytes = sk_packed_bytes(&encoding, rows, columns);
    if (bytes <= packed->memory.size && packed->memory.size <= 2 * bytes)
        memset(packed->memory.data, 0,
               bytes); /* faster than new pages, for one expert after another */
    else
        sk_pages_free(&packed->memory);
    if (!sk_pages_reserve(&packed->memory, bytes))
        return sk_fail_memory(error);
    packed->matrix = (sk_matrix){rows, columns, SK_TYPE_PACKED, encoding, packed->memory.data};
    return SAKER_OK;
}

static inline sk_encoding sk_quantized_encoding(int bits) {
    return (sk_encoding){bits, SK_MAX_GROUP, SK_TYPE_F16, .has_column_scales = true,
                         .rotated = true};
}

/* Quantizes a float matrix so that its outputs, on inputs like the measured ones, change least. */
saker_status sk_quantize(const sk_compute *compute, const sk_matrix *source, int bits,
                         const sk_statistics *statistics, sk_packed *packed, saker_error *error);

/* Moves a foreign matrix's codes, scales and biases into panels. Every weight keeps its value. */
saker_status sk_repack(sk_pool *pool, const sk_foreign_matrix *source, sk_packed *packed,
                       saker_error *error);

/* Makes an F32 or F16 matrix of `foreign`, or of `source` if that is not foreign. */
saker_status sk_widen(sk_pool *pool, const sk_matrix *source, const sk_foreign_matrix *foreign,
                      sk_type type, sk_packed *widened, saker_error *error);

#endif
