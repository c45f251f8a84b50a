/* Writes a text completion, whole or in chunks. */
#ifndef SERVER_OPENAI_TEXT_WRITER_H
#define SERVER_OPENAI_TEXT_WRITER_H

#include "server/openai/common.h"

typedef struct openai_text_choice {
    const char *echo; /* [echo_length], which goes before the text; empty once it is sent */
    size_t echo_length;
    size_t logprobs_sent;
    size_t offset; /* in characters, of the next of those */
} openai_text_choice;

typedef struct openai_text_state {
    openai_frame frame;
    bool logprobs;
    openai_text_choice *choices;
} openai_text_state;

extern const reply_writer openai_text_writer;

#endif
