/* The stages behind an sk_tokenizer, in the order in which a text meets them. */
#ifndef SK_TEXT_TOKENIZER_PIPELINE_H
#define SK_TEXT_TOKENIZER_PIPELINE_H

#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/decoder.h"
#include "text/tokenizer/postprocessor.h"
#include "text/tokenizer/pretokenizer.h"

struct sk_tokenizer {
    sk_image image;
    json_object *settings; /* the image's pipeline, parsed; the stages borrow its strings */
    sk_added_tokens added;
    sk_normalizer normalizer;
    sk_pretokenizer pretokenizer;
    sk_bpe bpe;
    sk_postprocessor postprocessor;
    sk_decoder decoder;
};

#endif
