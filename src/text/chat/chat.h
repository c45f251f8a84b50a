/* How a checkpoint writes conversations: its chat templates and named special tokens. */
#ifndef SK_TEXT_CHAT_CHAT_H
#define SK_TEXT_CHAT_CHAT_H

#include "format/checkpoint.h"
#include "text/reply/call_syntax.h"
#include "text/template/template.h"

typedef struct sk_chat_template {
    sk_template *compiled;             /* NULL if it is absent or broken */
    const char *path;                  /* for messages; NULL if it is absent */
    saker_error problem;               /* why it is broken */
    bool has_thinking;                 /* in any syntax */
    bool has_think_tags;               /* in the syntax that we read */
    bool has_developer;                /* it knows that role */
    const sk_call_syntax *call_syntax; /* NULL if it has none that we know */
} sk_chat_template;

/* Starts as {0}. Immutable once open, and safe from several threads. */
typedef struct sk_chat {
    sk_chat_template plain;
    sk_chat_template with_tools; /* absent unless the model has one named tool_use */
    json_object *special_tokens; /* such as "bos_token", each a string */
} sk_chat;

/* Borrows the checkpoint. An absent or broken template is reported only by sk_chat_render. */
saker_status sk_chat_open(const sk_checkpoint *checkpoint, sk_chat *chat, saker_error *error);
void sk_chat_close(sk_chat *chat);

/* The template for a conversation with or without tools. */
const sk_chat_template *sk_chat_choose(const sk_chat *chat, bool has_tools);

/* Fails if the template is absent or broken. */
saker_status sk_chat_template_check(const sk_chat_template *chosen, saker_error *error);

/* `conversation` is the JSON that saker_encode_chat takes. */
saker_status sk_chat_render(const sk_chat *chat, sk_bytes conversation, sk_rendered *rendered,
                            saker_error *error);

/* Parses an attached JSON file. `*object` is NULL if there is none. */
saker_status sk_attachment_parse(const sk_attachment *file, json_object **object,
                                 saker_error *error);

#endif
