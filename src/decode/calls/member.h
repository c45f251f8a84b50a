/* The grammar of one argument: its name and its value. */
#ifndef SK_DECODE_CALLS_MEMBER_H
#define SK_DECODE_CALLS_MEMBER_H

#include "decode/calls/arguments.h"

/* `parameter` is one of the tool's, or in an XML-style syntax its `others`. */
saker_status sk_build_member(sk_builder *builder, const sk_call_syntax *syntax, const sk_tool *tool,
                             const sk_parameter *parameter, sk_rule *member, saker_error *error);

#endif
