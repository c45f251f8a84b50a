/* The blocks that families are made of. Each binds its tensors under Hugging Face's names. In a
 * struct of traits, zero stands for what Llama does. */
#ifndef SK_MODEL_BLOCKS_BLOCKS_H
#define SK_MODEL_BLOCKS_BLOCKS_H

#include "model/binder.h"

/* The frame: decoder.c */

enum { SK_MAX_LAYERS = 1024, SK_MAX_WIDTH = 1 << 20 };

/* Reads the network's shape. `preset` has the family's defaults. Without one, a head's size is the
 * width over the heads. */
void sk_bind_shape(sk_binder *binder, sk_shape preset);

/* The same for a config with other names than Hugging Face's, but for the MLP's width. */
typedef struct sk_shape_keys {
    const char *layers, *width, *heads, *kv_heads, *length;
} sk_shape_keys;

void sk_bind_shape_by_keys(sk_binder *binder, const sk_shape_keys *keys, sk_shape preset);

/* The embedding, the final norm and the head. `tied` is the default of tie_word_embeddings. */
void sk_bind_vocabulary(sk_binder *binder, bool tied);

/* Counts through the layers: `while (sk_next_layer(binder))` binds each in turn. */
bool sk_next_layer(sk_binder *binder);

typedef enum sk_layer_type {
    SK_FULL_ATTENTION,
    SK_SLIDING_ATTENTION,
    SK_LINEAR_ATTENTION
} sk_layer_type;

/* Layers are of `type`, but for those before `first` and, with a period, every period-th. */
typedef struct sk_layer_pattern {
    sk_layer_type type;
    int32_t first, period;
} sk_layer_pattern;

/* [layers], from layer_types or else the pattern. Each is full attention or the pattern's type. */
const sk_layer_type *sk_bind_layer_types(sk_binder *binder, sk_layer_pattern pattern);

/* Reads a list that has one of two words for each layer into flags[layers], if it is there. */
void sk_config_layer_flags(sk_binder *binder, const char *key, const char *on, const char *off,
                           bool *flags);

/* An RMS norm with the config's epsilon. */
sk_norm sk_bind_rms_norm(sk_binder *binder, const char *module, int32_t size);

/* A block's last linear layer, which adds SK_INNER [inputs] to SK_RESIDUAL, through the module
 * `norm` unless that is NULL. */
sk_projection sk_bind_output(sk_binder *binder, const char *module, sk_role role, int32_t inputs,
                             bool has_bias, const char *norm);

/* rope.c */

typedef struct sk_rope_traits {
    const char *layer_type; /* its key in rope_parameters, if those differ by the type of layer */
    const char *theta_key;  /* in place of rope_theta at the top of an older config */
    double theta;           /* by default */
    double share;           /* the default of partial_rotary_factor, if the family has that */
    bool ignores_rope_scaling;
    int32_t size;        /* of what is turned, in place of the head's size */
    bool adjacent_pairs; /* by default */
} sk_rope_traits;

/* Reads rope_parameters, or rope_theta and rope_scaling. */
const sk_rope *sk_bind_rope(sk_binder *binder, sk_rope_traits traits);

/* What DeepSeek multiplies attention's scores by when its rope is stretched. */
double sk_rope_sharpening(sk_binder *binder);

/* attention.c */

typedef struct sk_attention_traits {
    bool input_bias, output_bias;
    bool head_norms;                    /* queries and keys are normalized head by head */
    bool gated;                         /* see sk_attention */
    double scale;                       /* of the scores */
    const char *output_norm;            /* the module that normalizes the block's result */
    const sk_layer_type *types;         /* [layers] */
    int32_t reach;                      /* of the sliding layers */
    const sk_rope *rope, *sliding_rope; /* without the second, the first serves both */
    sk_attention full, sliding; /* what such layers have in common; set by sk_prepare_attention */
} sk_attention_traits;

/* The config's sliding_window, or 0 if it is turned off. */
int32_t sk_config_sliding_window(sk_binder *binder);

/* Sets the types and the reach from use_sliding_window and max_window_layers. */
void sk_slide_upper_layers(sk_binder *binder, sk_attention_traits *traits);

/* Adds a store of keys and values for some layers, and returns plain attention over its first. */
sk_attention sk_bind_pool(sk_binder *binder, int32_t layers, int32_t reach, const sk_rope *rope);

/* Sets up the ropes and the stores of keys and values for all layers. */
void sk_prepare_attention(sk_binder *binder, sk_attention_traits *traits);
void sk_add_attention(sk_binder *binder, const sk_attention_traits *traits);

/* mlp.c */

typedef struct sk_mlp_traits {
    bool bias;
    const char *activation_key, *activation; /* in the config, and its default */
    const char *input_norm, *output_norm;    /* modules */
} sk_mlp_traits;

void sk_add_gated_mlp(sk_binder *binder, sk_mlp_traits traits);

/* down(relu(up(norm(x))) squared). */
void sk_add_squared_mlp(sk_binder *binder, sk_norm norm);

/* csa.c */

typedef struct sk_csa_traits {
    sk_norm norm, head_norm;
    int32_t group; /* how many layers share their global keys and values */
    int32_t reach; /* of a layer's local ones */
    const sk_rope *rope;
    sk_attention global, local; /* set by sk_prepare_csa */
} sk_csa_traits;

void sk_prepare_csa(sk_binder *binder, sk_csa_traits *traits);
void sk_add_csa(sk_binder *binder, const sk_csa_traits *traits);

/* engram.c */

typedef struct sk_engram_traits {
    sk_norm norm;
    int32_t layers[SK_MAX_LAYERS], orders[SK_MAX_NGRAM];
    size_t layer_count, order_count;
    int32_t heads, head_size, least_rows; /* of each order */
    const uint32_t *classes;              /* [vocabulary] */
} sk_engram_traits;

/* Fills in all but the norm. */
void sk_prepare_engram(sk_binder *binder, sk_engram_traits *traits);

/* Does nothing in a layer that the config does not list. */
void sk_add_engram(sk_binder *binder, const sk_engram_traits *traits);

/* state_input.c */
void sk_add_state_input(sk_binder *binder, const char *embedding_norm, const char *state_norm,
                        const char *linear);

#endif
