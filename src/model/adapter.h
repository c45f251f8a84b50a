/* Fitting a LoRA adapter's tensors to a network's matrices. */
#ifndef SK_MODEL_ADAPTER_H
#define SK_MODEL_ADAPTER_H

#include "backend/adapter.h"
#include "format/lora/lora.h"
#include "model/network.h"

/* `checkpoint` is the network's. The adapter points into the network and the arena alone. */
saker_status sk_adapter_bind(const sk_network *network, const sk_checkpoint *checkpoint,
                             const sk_lora *lora, sk_arena *arena, sk_adapter *adapter,
                             saker_error *error);

#endif
