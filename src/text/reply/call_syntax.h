/* How each family writes a tool call. The parser and the grammar both work from this table. */
#ifndef SK_TEXT_REPLY_CALL_SYNTAX_H
#define SK_TEXT_REPLY_CALL_SYNTAX_H

#include "base/buffer.h"

#define SK_THINK_START "<think>"
#define SK_THINK_END "</think>"

enum { SK_MAX_OPENINGS = 2, SK_CALL_ID_LENGTH = 9 };

typedef struct sk_call_opening {
    const char *trigger; /* whatever follows this is a call */
    const char *before_name;
} sk_call_opening;

/* A call is: an opening, the name, after_name, the arguments, arguments_end, closing.
 * The arguments are a JSON object, or if there is a before_key, any number of:
 * before_key, the key, after_key, value_start, the value, a value end, after_value.
 * If there is a list_end, it follows the last call, and list_next stands for all later openings.
 *
 * The pieces are spelled as the family's template spells them, and the grammar keeps to that. The
 * parser passes over whitespace in all but the triggers and the frame of a value. */
typedef struct sk_call_syntax {
    const char *signs[3];                      /* the template's source has them all */
    sk_call_opening openings[SK_MAX_OPENINGS]; /* the template's, and one that models also use */
    const char *lead_token;                    /* a special token that may come before a call */
    bool stands_alone;                         /* a call is the whole reply */
    const char *after_name;
    const char *before_key, *after_key;
    const char *value_start;   /* the parser does not insist on it */
    const char *value_ends[2]; /* the template's, and maybe a shorter one that it ends with */
    const char *quote_start, *quote_end; /* another frame for a string, or NULL */
    const char *after_value;
    bool writes_python; /* a value may be written as Python prints it */
    const char *arguments_end, *closing;
    const char *bare_end; /* may follow the name, in place of all the rest */
    const char *list_next, *list_end;
    /* May come before `closing`, with an id and a quote. Such a template takes no other id than one
     * of SK_CALL_ID_LENGTH characters. */
    const char *before_id;
} sk_call_syntax;

/* The syntax that a chat template writes, or NULL. */
const sk_call_syntax *sk_call_syntax_detect(sk_bytes template_source);

static inline bool sk_is_blank(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

/* Whether the byte cannot be part of a tool's name. */
static inline bool sk_ends_name(char byte) {
    return (unsigned char)byte <= ' ' || byte == '"' || byte == '\\' || byte == '<' || byte == '>';
}

#endif
