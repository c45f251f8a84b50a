/* The parts of a chat reply: reasoning, content and tool calls, in the model's own syntax. */
#ifndef SAKER_REPLY_H
#define SAKER_REPLY_H

#include "saker/common.h"
#include "saker/generate.h"

/* How the replies to one request are written. Immutable. */
typedef struct saker_reply_format saker_reply_format;

/* Splits the text of one reply into its parts, as it arrives. */
typedef struct saker_reply_parser saker_reply_parser;

#endif
