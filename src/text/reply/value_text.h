/* Turns the text of an XML-style argument into JSON. */
#ifndef SK_TEXT_REPLY_VALUE_TEXT_H
#define SK_TEXT_REPLY_VALUE_TEXT_H

#include "base/buffer.h"

/* Appends text as the inside of a JSON string. */
void sk_append_escaped(sk_buffer *json, sk_bytes text);

/* The same, in quotes. */
void sk_append_string(sk_buffer *json, sk_bytes text);

/* Whether the text spells a value of one of the types, other than a string: as JSON, or with
 * `may_be_python` as Python prints it. If so the empty buffer `json` gets it; free that anyway. */
bool sk_read_typed(sk_bytes text, unsigned types, bool may_be_python, sk_buffer *json);

/* Takes the whitespace out from between the tokens of valid JSON. */
void sk_remove_spacing(sk_buffer *json);

#endif
