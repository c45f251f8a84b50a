/* Turns the text of an XML-style argument into JSON. */
#ifndef SK_TEXT_REPLY_VALUE_TEXT_H
#define SK_TEXT_REPLY_VALUE_TEXT_H

#include "base/buffer.h"

/* Appends text as the inside of a JSON string. */
void sk_append_escaped(sk_buffer *json, sk_bytes text);

/* Appends the value that the text spells, as JSON or with `may_be_python` as Python prints it, if
 * that is one of `kinds` and no string. Otherwise appends the text itself as a string. */
void sk_append_typed(sk_buffer *json, sk_bytes text, unsigned kinds, bool may_be_python);

#endif
