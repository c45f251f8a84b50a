/* A LoRA adapter's folder, as PEFT and mlx-lm save it. */
#ifndef SK_FORMAT_LORA_LORA_H
#define SK_FORMAT_LORA_LORA_H

#include "format/checkpoint.h"

/* Adds scale x up x down to a module's weight. Both tensors are matrices of floats. */
typedef struct sk_lora_pair {
    const char *module;         /* such as "model.layers.0.mlp.up_proj" */
    const sk_tensor *down, *up; /* [rank][inputs] and [outputs][rank] */
    bool transposed;            /* both are stored the other way round */
    size_t rank, inputs, outputs;
    double scale;
} sk_lora_pair;

/* Starts as {0}. */
typedef struct sk_lora {
    const char *format;
    sk_checkpoint *files;
    sk_lora_pair *pairs; /* [count], without those of a vision tower */
    size_t count;
} sk_lora;

/* Close it even if this fails. */
saker_status sk_lora_open(const char *folder, sk_lora *lora, saker_error *error);
void sk_lora_close(sk_lora *lora);

#endif
