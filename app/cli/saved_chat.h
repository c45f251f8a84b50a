/* The file of `chat --resume`, which docs/formats.md describes. */
#ifndef CLI_SAVED_CHAT_H
#define CLI_SAVED_CHAT_H

#include "cli/object.h"

/* `*content` is a list of messages, each with a role and a content, or the string of a raw text.
 * It is NULL for an empty file. Release it with json_object_put. */
saker_status cli_read_saved_chat(const char *path, json_object **content, saker_error *error);

/* Replaces the file atomically. A new one can be read by its owner alone. */
saker_status cli_write_saved_chat(const char *path, json_object *content, saker_error *error);

#endif
