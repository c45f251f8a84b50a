/* The grammar of a call's arguments, as JSON or as XML-style parameters. */
#ifndef SK_DECODE_CALLS_ARGUMENTS_H
#define SK_DECODE_CALLS_ARGUMENTS_H

#include "decode/calls/member.h"

/* Failures of the builder itself stay in it. */
saker_status sk_build_arguments(sk_call_builder *calls, const sk_tool *tool, sk_rule *arguments,
                                saker_error *error);

#endif
