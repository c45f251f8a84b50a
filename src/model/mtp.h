/* A head for multi-token prediction: a second network of one layer, which shares the model's
 * embedding and its last matrix. From the model's final state at one position and the token at the
 * next, it predicts the token after that. A family binds it last:
 *
 *     sk_binder head;
 *     if (sk_begin_mtp(binder, &names, &head)) {
 *         ... prepare and add the blocks of a layer, through `head` ...
 *         sk_end_mtp(binder, &head);
 *     } */
#ifndef SK_MODEL_MTP_H
#define SK_MODEL_MTP_H

#include "model/binder.h"

typedef struct sk_mtp_names {
    const char *layers; /* what comes before its layer's number, 0 */
    const char *embedding_norm, *state_norm, *linear, *final_norm;
} sk_mtp_names;

/* Returns false if the checkpoint has no such head. `head` is left within its layer. */
bool sk_begin_mtp(sk_binder *binder, const sk_mtp_names *names, sk_binder *head);

/* The same for a head that is stored as the layer after the model's last, under DeepSeek's names.
 */
bool sk_begin_next_layer_mtp(sk_binder *binder, sk_binder *head);

/* Appends the head's weights to the model's, as those of one more layer, so that they are packed
 * with them. A head that is damaged is left out, and fails only a call that asks for it. */
void sk_end_mtp(sk_binder *binder, sk_binder *head);

/* Lends the network's head, or says why it has none. */
saker_status sk_find_mtp(const sk_network *network, const sk_network **head, saker_error *error);

#endif
