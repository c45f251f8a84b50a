/* The model families. Each is a file that defines sk_bind_<model_type>, and a line here. */
#ifndef SK_MODEL_FAMILIES_FAMILIES_H
#define SK_MODEL_FAMILIES_FAMILIES_H

#include "model/blocks/blocks.h"

/* clang-format off */
#define SK_FAMILIES(family) \
    family(deepseek_v3)     \
    family(gemma3)          \
    family(glm_moe_dsa)     \
    family(llama)           \
    family(mistral)         \
    family(qwen2)           \
    family(qwen3)           \
    family(qwen3_5)         \
    family(qwen3_5_moe)     \
    family(qwen3_moe)       \
    family(tiny_agent)
/* clang-format on */

#define SK_DECLARE_FAMILY(model_type) void sk_bind_##model_type(sk_binder *binder);
SK_FAMILIES(SK_DECLARE_FAMILY)

#endif
