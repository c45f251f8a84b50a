/* Reads the value of one XML-style argument, and passes it on as JSON. */
#ifndef SK_TEXT_REPLY_VALUE_READER_H
#define SK_TEXT_REPLY_VALUE_READER_H

#include "text/reply/call_syntax.h"
#include "text/reply/json_scanner.h"
#include "text/reply/marker_search.h"
#include "text/reply/tools.h"

/* Starts as {0}, and serves any number of values. */
typedef struct sk_value_reader {
    const sk_call_syntax *syntax;
    const sk_tools *tools;
    const sk_parameter *parameter; /* NULL if the tool expects no such argument */
    unsigned types;
    const char *frame; /* that the value may still turn out to start with; else NULL */
    size_t frame_matched;
    sk_marker_search end;
    sk_buffer text; /* of a value that cannot be typed until it is whole */
    sk_json_scanner scanner;
} sk_value_reader;

void sk_value_begin(sk_value_reader *reader, const sk_call_syntax *syntax, const sk_tools *tools,
                    const sk_parameter *parameter, sk_buffer *json);

/* Returns true if the byte ends the value. Without memory, `json` fails. */
bool sk_value_next(sk_value_reader *reader, char byte, sk_buffer *json);

void sk_value_reader_free(sk_value_reader *reader);

#endif
