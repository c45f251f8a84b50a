/* Reads one tool call, from just after its trigger, and reports its name and arguments. */
#ifndef SK_TEXT_REPLY_CALL_READER_H
#define SK_TEXT_REPLY_CALL_READER_H

#include "text/reply/events.h"
#include "text/reply/tools.h"
#include "text/reply/value_reader.h"

/* Set the first three fields, and zero the rest. It serves any number of calls. */
typedef struct sk_call_reader {
    const sk_call_syntax *syntax;
    const sk_tools *tools;
    sk_events *events; /* whose text fails if memory runs out here */
    int stage;
    const char *expected[2]; /* the rest of each piece of syntax that may be under way */
    sk_buffer word;          /* the name or a key */
    const sk_tool *tool;     /* NULL until the name is read */
    bool has_arguments;
    sk_json_scanner object;
    sk_value_reader value;
} sk_call_reader;

typedef enum sk_call_step {
    SK_CALL_GOES_ON,
    SK_CALL_ENDED,
    SK_CALL_ENDED_IN_LIST, /* and the reader goes on, to another call or to the list's end */
    SK_CALL_FAILED, /* the byte does not belong; if the call was announced, so is its failure */
} sk_call_step;

void sk_call_begin(sk_call_reader *reader, const sk_call_opening *opening);
sk_call_step sk_call_next(sk_call_reader *reader, char byte);

/* For a reply that ends within a call. Returns whether that call had been announced. */
bool sk_call_cut_short(sk_call_reader *reader);

void sk_call_reader_free(sk_call_reader *reader);

#endif
