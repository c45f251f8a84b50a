/* The stages behind an sk_tokenizer, in the order in which a text meets them. */
#ifndef SK_TEXT_TOKENIZER_PIPELINE_H
#define SK_TEXT_TOKENIZER_PIPELINE_H

#include <pthread.h>

#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/decoder.h"
#include "text/tokenizer/postprocessor.h"
#include "text/tokenizer/pretokenizer.h"
#include "text/tokenizer/token_index.h"

/* The one part of a tokenizer that changes: it is filled once, on first use. */
typedef struct sk_lazy_index {
    pthread_mutex_t lock;
    sk_token_index index;
} sk_lazy_index;

struct sk_tokenizer {
    sk_image image;
    json_object *settings; /* the image's pipeline, parsed; the stages borrow its strings */
    sk_added_tokens added;
    sk_normalizer normalizer;
    sk_pretokenizer pretokenizer;
    sk_bpe bpe;
    sk_postprocessor postprocessor;
    sk_decoder decoder;
    sk_lazy_index lazy;
};

#endif
