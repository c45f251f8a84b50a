/* GGUF's tensor types, and where the bits lie in the blocks of the quantized ones. */
#ifndef SK_FORMAT_GGUF_TYPES_H
#define SK_FORMAT_GGUF_TYPES_H

#include "format/foreign.h"

/* Gives a tensor that has its shape the type with this number, and the size that follows. A type
 * that we cannot compute with has no size, and one that we do not know has no name either. */
saker_status sk_gguf_set_type(sk_tensor *tensor, uint64_t number, saker_error *error);

/* For a tensor that has blocks. */
sk_foreign_matrix sk_gguf_matrix(const sk_tensor *tensor);

/* These two are for the number of a type that has blocks. */
sk_encoding sk_gguf_encoding(uint64_t number);

/* Returns false if the type cannot hold the block's scales and biases exactly. */
bool sk_gguf_write_block(uint64_t number, const sk_foreign_block *block, uint8_t *bytes);

#endif
