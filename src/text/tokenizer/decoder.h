/* The stage that turns spellings back into text, a token at a time. */
#ifndef SK_TEXT_TOKENIZER_DECODER_H
#define SK_TEXT_TOKENIZER_DECODER_H

#include "base/json.h"
#include "text/tokenizer/tokenizer.h"

/* The decoders that can stream, in the order in which a Sequence may hold them. */
typedef enum sk_decoder_phase {
    SK_DECODE_NOTHING,
    SK_DECODE_RESPELL, /* ByteLevel, Metaspace or Replace */
    SK_DECODE_BYTE_FALLBACK,
    SK_DECODE_FUSE,
    SK_DECODE_STRIP,
} sk_decoder_phase;

/* Starts as {0}, and borrows from the pipeline's JSON. */
typedef struct sk_decoder {
    sk_decoder_phase last_phase;
    bool joins_with_spaces; /* what a tokenizer without a decoder does */
    bool byte_level, byte_fallback;
    sk_bytes pattern, replacement; /* no pattern if it is empty */
    bool drops_first_patterns;     /* in a text's first token, the pattern becomes nothing */
    sk_bytes stripped;             /* removed once from the start of a text */
} sk_decoder;

saker_status sk_decoder_read(json_object *pipeline, sk_decoder *decoder, saker_error *error);

/* Appends the bytes that a spelling stands for, which need not be whole characters. `*started` is
 * as in sk_detokenizer. Returns whether it was a fallback byte. */
bool sk_decode_spelling(const sk_decoder *decoder, sk_bytes spelling, bool *started,
                        sk_buffer *bytes);

#endif
