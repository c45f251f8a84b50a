/* Drafting by the caller. */
#include <stdlib.h>

#include "base/error.h"
#include "decode/checks.h"
#include "engine/draft/drafter.h"

/* The caller does not say, so this serves only until its record does. */
static const double confidence = 0.9;

typedef struct callback {
    sk_drafter drafter;
    size_t (*on_draft)(void *user, const saker_token *tokens, size_t count, saker_token *draft,
                       size_t most);
    void *user;
    int32_t vocabulary;
    saker_token offered[SAKER_MAX_DRAFT_TOKENS]; /* [count], in this round */
    size_t count;
} callback;

static void destroy(sk_drafter *drafter) {
    free(drafter);
}

static saker_status ask(callback *self, const sk_draft *draft, saker_error *error) {
    self->count = self->on_draft(self->user, draft->known.tokens, draft->known.count, self->offered,
                                 draft->most);
    if (self->count > draft->most)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "on_draft gave %zu tokens, with room for %zu",
                       self->count, draft->most);
    return sk_check_tokens("on_draft's draft", (saker_token_span){self->offered, self->count},
                           self->vocabulary, error);
}

static saker_status guess(sk_drafter *drafter, sk_draft *draft, saker_error *error) {
    callback *self = (callback *)drafter;
    if (draft->count == 0)
        SK_TRY(ask(self, draft, error));
    if (draft->count < self->count)
        sk_draft_add(draft, self->offered[draft->count], confidence);
    return SAKER_OK;
}

sk_drafter *sk_callback_drafter(const saker_generate_options *options, int32_t vocabulary) {
    static const sk_drafter_ops ops = {.destroy = destroy, .guess = guess};
    callback *self = malloc(sizeof *self);
    if (self)
        *self = (callback){.drafter = {&ops},
                           .on_draft = options->on_draft,
                           .user = options->user,
                           .vocabulary = vocabulary};
    return (sk_drafter *)self;
}
