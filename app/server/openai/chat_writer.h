/* Writes a chat completion, whole or in chunks. */
#ifndef SERVER_OPENAI_CHAT_WRITER_H
#define SERVER_OPENAI_CHAT_WRITER_H

#include "server/openai/common.h"

typedef struct openai_chat_state {
    openai_frame frame;
    bool logprobs;
    size_t logprobs_sent[SAMPLING_MAX_CHOICES];
} openai_chat_state;

extern const reply_writer openai_chat_writer;

#endif
