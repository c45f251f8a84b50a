/* The parts of a chat reply: reasoning, content and tool calls, in the model's own syntax.
 * docs/tools.md shows them in use. */
#ifndef SAKER_REPLY_H
#define SAKER_REPLY_H

#include "saker/common.h"
#include "saker/generate.h"
#include "saker/tokenizer.h"

#define SAKER_MAX_TOOLS 1024
#define SAKER_MAX_TOOL_NAME 256 /* bytes */

typedef enum saker_tool_choice {
    SAKER_TOOLS_AUTO = 0,     /* the model decides; a call that it begins is held to its tool */
    SAKER_TOOLS_NONE = 1,     /* no call */
    SAKER_TOOLS_REQUIRED = 2, /* calls, and no content */
} saker_tool_choice;

typedef struct saker_reply_options {
    size_t size;

    /* The JSON list that the conversation has under `tools`, or NULL. A tool is an object with
     * `name` and optionally `parameters` and `strict`, either bare or under `function`. */
    const char *tools;
    size_t tools_length;
    saker_tool_choice tool_choice;
    const char *tool_name; /* requires one call, of this tool */
    bool single_call;      /* at most one call in the reply */

    /* A JSON Schema for the content, or NULL. With tools, a reply is such content or calls. */
    const char *schema;
    size_t schema_length;

    bool ban_tools; /* the reply can open neither a call nor reasoning */
    bool raw;       /* the prompt is no rendered conversation: only it can open reasoning */
} saker_reply_options;

/* How the replies to one request are written. Any number of replies and threads may share one. */
typedef struct saker_reply_format saker_reply_format;

/* Makes the format of replies to `prompt`, which tells whether reasoning is open. The tokenizer
 * must outlive the format; the prompt and the options need not.
 *
 * `generation`, unless NULL, gets what enforces the format: a grammar if one is needed, and more
 * entries in its lists of banned phrases, banned tokens and spelled tokens. Fill in its other
 * fields first. It then borrows from the format. After a failure it is unchanged. */
SAKER_API saker_status saker_reply_format_create(const saker_tokenizer *tokenizer,
                                                 const saker_prompt *prompt,
                                                 const saker_reply_options *options,
                                                 saker_generate_options *generation,
                                                 saker_reply_format **format, saker_error *error);
SAKER_API void saker_reply_format_free(saker_reply_format *format);

/* Reasoning comes first. Nothing comes between the events of one call. */
typedef enum saker_reply_part {
    SAKER_REPLY_REASONING = 1,
    SAKER_REPLY_CONTENT = 2,
    SAKER_REPLY_CALL_START = 3, /* the text is the tool's whole name */
    SAKER_REPLY_ARGUMENTS = 4,  /* joined, a JSON object; "{}" if there are none */
    SAKER_REPLY_CALL_END = 5,   /* no text */

    /* In place of CALL_END, with no text: the call must not be run. Either the reply was cut
     * short, or it left the syntax, which the format's grammar prevents; in that case all of the
     * call's text follows as content. */
    SAKER_REPLY_CALL_BROKEN = 6,
} saker_reply_part;

typedef struct saker_reply_event {
    size_t size;
    saker_reply_part part;
    size_t call;      /* counts the reply's calls from 0 */
    const char *text; /* [length], valid UTF-8, with no NUL after it; valid during the callback */
    size_t length;    /* 0 only where a part has no text */
} saker_reply_event;

typedef void saker_reply_fn(void *user, const saker_reply_event *event);

/* Splits the text of one reply into its parts, as it arrives. */
typedef struct saker_reply_parser saker_reply_parser;

/* The format must outlive the parser. */
SAKER_API saker_status saker_reply_parser_create(const saker_reply_format *format,
                                                 saker_reply_fn *on_event, void *user,
                                                 saker_reply_parser **parser, saker_error *error);
SAKER_API void saker_reply_parser_free(saker_reply_parser *parser);

/* Takes the next piece, which may end anywhere, and reports what is now certain. The joined parts
 * do not depend on the cuts. Bytes that are not UTF-8 turn into U+FFFD. Fails only for memory. */
SAKER_API saker_status saker_reply_parser_feed(saker_reply_parser *parser, const char *text,
                                               size_t length, saker_error *error);

/* Ends the reply, and reports what was held back. */
SAKER_API saker_status saker_reply_parser_finish(saker_reply_parser *parser, saker_error *error);

#endif
