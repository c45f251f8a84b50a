/* The stage that cuts text into the words within which BPE merges. */
#ifndef SK_TEXT_TOKENIZER_PRETOKENIZER_H
#define SK_TEXT_TOKENIZER_PRETOKENIZER_H

#include "text/tokenizer/component.h"
#include "text/tokenizer/text_span.h"

enum { SK_MAX_PRETOKENIZER_STEPS = 3 * SK_MAX_COMPONENTS }; /* ByteLevel takes three */

/* What becomes of a delimiter. */
typedef enum sk_split_behavior {
    SK_SPLIT_ISOLATED,
    SK_SPLIT_REMOVED,
    SK_SPLIT_CONTIGUOUS,
    SK_SPLIT_MERGED_WITH_PREVIOUS,
    SK_SPLIT_MERGED_WITH_NEXT,
} sk_split_behavior;

typedef struct sk_pretokenizer_step {
    enum { SK_STEP_SPLIT, SK_STEP_METASPACE, SK_STEP_SPELL_BYTES } kind;
    sk_regex pattern;
    sk_split_behavior behavior;
    bool invert; /* the delimiters are what lies between the matches */
    sk_metaspace metaspace;
} sk_pretokenizer_step;

/* Starts as {0}, and borrows from the pipeline's JSON. */
typedef struct sk_pretokenizer {
    sk_pretokenizer_step steps[SK_MAX_PRETOKENIZER_STEPS];
    size_t count;
} sk_pretokenizer;

saker_status sk_pretokenizer_read(json_object *pipeline, sk_pretokenizer *pretokenizer,
                                  saker_error *error);
void sk_pretokenizer_free(sk_pretokenizer *pretokenizer);

/* One thread's use of a pre-tokenizer. Set the first three fields, and zero the rest. */
typedef struct sk_word_splitter {
    const sk_pretokenizer *pretokenizer;
    saker_status (*take_word)(void *context, sk_span word, saker_error *error);
    void *context;
    sk_span_buffer buffers[SK_MAX_PRETOKENIZER_STEPS];
    sk_matcher matcher;
} sk_word_splitter;

/* Hands each word to `take_word`, in order. None is empty. */
saker_status sk_split_words(sk_word_splitter *splitter, sk_span text, saker_error *error);
void sk_word_splitter_free(sk_word_splitter *splitter);

#endif
