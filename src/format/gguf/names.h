/* From GGUF's names of tensors to Hugging Face's. */
#ifndef SK_FORMAT_GGUF_NAMES_H
#define SK_FORMAT_GGUF_NAMES_H

#include "format/gguf/header.h"
#include "format/reader.h"

enum { SK_GGUF_MAX_NAME_SIZE = 255 };

/* What the names depend on. It borrows from the header of the model's first file. */
typedef struct sk_gguf_naming {
    const char *architecture;
    int64_t layers;      /* of the model itself */
    int64_t mtp_layers;  /* the blocks after those */
    int64_t gate_rows;   /* of a linear layer's output gate */
    int64_t value_heads; /* of a linear layer */
} sk_gguf_naming;

saker_status sk_gguf_read_naming(const sk_gguf_header *header, sk_gguf_naming *naming,
                                 saker_error *error);

/* The value of "<architecture>.<key>", or NULL. */
json_object *sk_gguf_setting(const json_object *values, const char *architecture, const char *key);

/* Adds a tensor under our name, or as the two that it joins. One that we do not know keeps its
 * name, so that it can be refused by it. */
saker_status sk_gguf_add_tensor(sk_checkpoint *checkpoint, const sk_gguf_naming *naming,
                                const sk_tensor *tensor, saker_error *error);

#endif
