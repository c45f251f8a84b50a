/* A prompt in the model's chat template with a place for a text. The state of all that comes before
 * the text is computed once. Safe from several threads. */
#ifndef SK_ENGINE_DECIDE_FRAME_H
#define SK_ENGINE_DECIDE_FRAME_H

#include "saker/decide.h"
#include "saker/sequence.h"

#include "text/template/template.h"

/* Enough rows to pay for unpacking the weights, and few enough not to keep others waiting. */
enum { SK_DECISION_ROWS = 256 };

/* Control tokens in any of these stay text. */
typedef struct sk_wording {
    const char *system;         /* NULL: none. Without that role, it leads the user's message */
    const char *before, *after; /* the user's message around the text */
    const char *reply;          /* how the model's reply starts; NULL: it has not started */
} sk_wording;

/* The prompt before it is cut into tokens. Free the buffers of `rendered` even if this fails. */
saker_status sk_wording_render(const saker_tokenizer *tokenizer, const sk_wording *wording,
                               saker_text text, sk_rendered *rendered, saker_error *error);

typedef struct sk_frame sk_frame;

/* Copies the wording, and runs no step. */
saker_status sk_frame_create(saker_model *model, const sk_wording *wording, sk_frame **created,
                             saker_error *error);
void sk_frame_free(sk_frame *frame);

size_t sk_frame_cached_tokens(const sk_frame *frame);

/* The whole prompt for a text. It fails, naming the limit, if that and `reserved` more tokens are
 * more than `max_context`. */
saker_status sk_frame_encode(const sk_frame *frame, saker_text text, size_t reserved,
                             size_t max_context, saker_prompt *prompt, saker_error *error);

/* A new sequence that holds what is cached of `prompt`, and never its last token. `*reused` is
 * how many of its tokens this call did not have to compute. */
saker_status sk_frame_fork(sk_frame *frame, const saker_prompt *prompt,
                           const saker_step_options *options, saker_sequence **sequence,
                           size_t *reused, saker_error *error);

#endif
