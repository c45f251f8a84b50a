/* What a family uses to read its config and bind its tensors. The first failure sticks, and later
 * calls do nothing and give zeros, so that a family reads as a plain list. */
#ifndef SK_MODEL_BINDER_H
#define SK_MODEL_BINDER_H

#include "model/network.h"

/* Where a checkpoint keeps its text model. */
typedef struct sk_tensor_names {
    const char *layers; /* what comes before a layer's number */
    const char *embedding, *final_norm, *head;
} sk_tensor_names;

typedef struct sk_binder {
    sk_network *network;
    const sk_checkpoint *checkpoint;
    const json_object *config; /* text_config, where there is one */
    int32_t layer;             /* the layer being bound, or -1 */
    sk_tensor_names names;
    float gain_offset;       /* what sk_bind_rms_norm adds to the gains: 1 where they are 1 + w */
    double norm_epsilon;     /* the default of rms_norm_eps */
    int32_t optional_layers; /* after the model's own; their tensors need no binding */
    sk_weight **weights_end;
    sk_block **blocks_end;
    saker_status status;
    saker_error *error;
} sk_binder;

/* Starts on a network that is {0}. */
sk_binder sk_binder_start(sk_network *network, const sk_checkpoint *checkpoint, sk_backend *backend,
                          saker_error *error);

static inline bool sk_bind_ok(const sk_binder *binder) {
    return binder->status == SAKER_OK;
}

static inline void sk_bind_record(sk_binder *binder, saker_status status) {
    if (sk_bind_ok(binder))
        binder->status = status;
}

/* Records a fault in config.json. */
void sk_config_fail(sk_binder *binder, saker_status status, const char *format, ...) SK_PRINTF(3);

/* `object` is the binder's config or a part of it. A fallback of SK_REQUIRED makes absence a
 * fault. Counts and numbers must be positive. */
enum { SK_REQUIRED = -1 };
int32_t sk_config_count(sk_binder *binder, const char *key, int32_t fallback, int32_t most);
int32_t sk_config_integer(sk_binder *binder, const char *key, int32_t fallback, int32_t least,
                          int32_t most);
/* Reads a list of at most `room` whole numbers, and returns how many there are. If it is absent,
 * `items` and their `count` stay. */
size_t sk_config_list(sk_binder *binder, const char *key, int32_t least, int32_t most,
                      int32_t *items, size_t count, size_t room);
double sk_config_number(sk_binder *binder, const json_object *object, const char *key,
                        double fallback);
bool sk_config_flag(sk_binder *binder, const json_object *object, const char *key, bool fallback);
const char *sk_config_text(sk_binder *binder, const json_object *object, const char *key,
                           const char *fallback);

/* A soft cap, as sk_projection takes it. */
float sk_config_cap(sk_binder *binder, const char *key, double fallback);

/* Whether `key` is there as null, which elsewhere counts as absent. */
bool sk_config_is_null(const sk_binder *binder, const char *key);

/* Fails if the config turns `key` on: if it is there, and neither null nor false. */
void sk_config_refuse(sk_binder *binder, const char *key);

/* Zeroed memory that lives as long as the network; NULL after a failure. */
void *sk_bind_memory(sk_binder *binder, size_t count, size_t element_size);

/* Within a layer, a module's name follows the layer's prefix and number. */
const sk_tensor *sk_bind_peek(sk_binder *binder, const char *module);
const sk_matrix *sk_bind_matrix(sk_binder *binder, const char *module, sk_role role, int32_t rows,
                                int32_t columns);
sk_linear sk_bind_linear(sk_binder *binder, const char *module, sk_role role, int32_t rows,
                         int32_t columns, bool has_bias);
float *sk_bind_vector(sk_binder *binder, const char *module, int32_t size);
/* A small tensor of any rank, by its whole name, as floats that are zero-padded to SK_MAX_GROUP. */
float *sk_bind_floats(sk_binder *binder, const char *name, int rank, const size_t *shape);
/* An I64 tensor by its whole name, whose values must be from 0 to INT32_MAX. */
const uint32_t *sk_bind_ids(sk_binder *binder, const char *name, int32_t count);
sk_norm sk_bind_norm(sk_binder *binder, const char *module, int32_t size, float epsilon);

/* A norm whose gains are all 1. */
sk_norm sk_bind_plain_norm(sk_binder *binder, int32_t size, float epsilon);

/* Appends a block of `size` bytes to the layer, and returns it for filling in; or NULL. */
void *sk_bind_block(sk_binder *binder, size_t size,
                    saker_status (*run)(const sk_block *block, const sk_pass *pass));

/* Gives the network a store, if making it succeeded, and returns its place among a timeline's
 * states. */
size_t sk_bind_store(sk_binder *binder, saker_status status, sk_store *store);

/* Fails on a tensor of the layers that nothing has bound: the model would run, and be wrong. */
void sk_refuse_unbound(sk_binder *binder);

#endif
