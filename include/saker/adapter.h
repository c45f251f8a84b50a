/* LoRA adapters: low-rank changes to a model's linear layers. They are applied at run time, so any
 * number share the model's weights, quantized or not, and one step may mix them. */
#ifndef SAKER_ADAPTER_H
#define SAKER_ADAPTER_H

#include "saker/common.h"
#include "saker/model.h"

#define SAKER_MAX_ADAPTER_RANK 4096

/* Immutable, and tied to one model. A sequence or a request is given it in its options. */
typedef struct saker_adapter saker_adapter;

/* Loads a folder that PEFT or mlx-lm saved. What is no plain LoRA, such as DoRA, is
 * SAKER_ERROR_UNSUPPORTED. It may be called while the model runs. */
SAKER_API saker_status saker_adapter_load(const saker_model *model, const char *folder,
                                          saker_adapter **adapter, saker_error *error);

/* Free the sequences and the schedulers that were given it first. */
SAKER_API void saker_adapter_free(saker_adapter *adapter);

typedef struct saker_adapter_info {
    size_t size;
    const char *format; /* "PEFT" or "MLX" */
    size_t modules;     /* linear layers that it changes */
    size_t rank;        /* the greatest */
    uint64_t bytes;
} saker_adapter_info;

/* Fills `info`, whose size the caller has set. */
SAKER_API void saker_adapter_describe(const saker_adapter *adapter, saker_adapter_info *info);

/* Lends the adapter that the model was loaded with, or gives NULL. */
SAKER_API const saker_adapter *saker_model_adapter(const saker_model *model);

#endif
