/* Which parts the replies to one request may have, and where. */
#ifndef SK_TEXT_REPLY_LAYOUT_H
#define SK_TEXT_REPLY_LAYOUT_H

#include "saker/reply.h"

#include "text/reply/call_syntax.h"
#include "text/reply/tools.h"

typedef enum sk_reasoning {
    SK_REASONING_NONE,
    SK_REASONING_OPTIONAL, /* the reply may open it, at its start */
    SK_REASONING_OPEN,     /* the prompt has opened it */
} sk_reasoning;

/* Starts as {0}; free `tools`. */
typedef struct sk_reply_layout {
    sk_reasoning reasoning;
    bool follows_marker; /* the prompt ends with one, so the reply's first whitespace is framing */
    const sk_call_syntax *syntax; /* NULL if the template has none that we know */
    sk_tools tools;
    bool may_call, must_call, single_call;
    const sk_tool *only_tool; /* NULL if any may be called */
    bool calls_come_first;    /* after content has begun, nothing is a call */
} sk_reply_layout;

saker_status sk_reply_layout_read(const saker_tokenizer *tokenizer, const saker_prompt *prompt,
                                  const saker_reply_options *options, sk_reply_layout *layout,
                                  saker_error *error);

/* saker_reply_parser_create, for a layout that outlives the parser. */
saker_status sk_reply_parser_create(const sk_reply_layout *layout, saker_reply_fn *on_event,
                                    void *user, saker_reply_parser **parser, saker_error *error);

#endif
