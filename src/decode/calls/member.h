/* The grammar of one XML-style argument: its name and its value. */
#ifndef SK_DECODE_CALLS_MEMBER_H
#define SK_DECODE_CALLS_MEMBER_H

#include "decode/grammar/builder.h"
#include "text/reply/call_syntax.h"
#include "text/reply/tools.h"

/* Set the first two fields, and zero the rest. */
typedef struct sk_call_builder {
    sk_builder *builder;
    const sk_call_syntax *syntax;
    sk_rule bare_text, quoted_text; /* what a string may be in each frame; slow to build */
} sk_call_builder;

/* `parameter` is one of the tool's, and gets its json_rule. */
saker_status sk_build_member(sk_call_builder *calls, const sk_tool *tool, sk_parameter *parameter,
                             sk_rule *member, saker_error *error);

#endif
