/* A reply in the terms of no wire format: as events while it grows, and as a whole. */
#ifndef SERVER_REPLY_H
#define SERVER_REPLY_H

#include "server/http.h"

enum { REPLY_ID_SIZE = 25 };

typedef enum reply_finish {
    REPLY_UNFINISHED,
    REPLY_ENDED,  /* by the model */
    REPLY_STOP,   /* by a stop string */
    REPLY_LENGTH, /* by max_tokens or the context, also within a call */
    REPLY_CALLS,  /* by the model, after one or more calls */
} reply_finish;

typedef enum reply_part_kind { REPLY_REASONING, REPLY_CONTENT, REPLY_CALL } reply_part_kind;

typedef enum reply_part_state { REPLY_GROWING, REPLY_WHOLE, REPLY_CUT_SHORT } reply_part_state;

/* A run of reasoning or of content, or one call. Only a choice's last part can be growing. */
typedef struct reply_part {
    reply_part_kind kind;
    reply_part_state state;
    char id[REPLY_ID_SIZE]; /* random letters and digits; each format adds its own prefix */
    server_text text;       /* of a call: its arguments, in JSON */
    char *name;             /* of a call */
    size_t call;            /* how many calls came before */
} reply_part;

typedef saker_alternative reply_candidate; /* a token and its logprob */

typedef struct reply_logprob {
    reply_candidate chosen;
    reply_candidate *top; /* [top_count], the likeliest first */
    size_t top_count;
} reply_logprob;

typedef struct reply_choice {
    reply_part *parts; /* [part_count], in the order of the text: content may follow a call */
    size_t part_count, call_count;
    reply_logprob *logprobs; /* [logprob_count], if they were asked for */
    size_t logprob_count;
    reply_finish finish;
    const char *stop; /* the string, with REPLY_STOP */
} reply_choice;

typedef struct reply_usage {
    size_t prompt_tokens;     /* known from the start; the others are known at the end */
    size_t cached_tokens;     /* of the prompt tokens */
    size_t completion_tokens; /* of all choices */
    size_t reasoning_tokens;  /* of the completion tokens */
    size_t drafted_tokens, accepted_tokens;
    saker_skip_report skip; /* the measures of the first prompt, and the layers of all choices */
    double prefill_seconds, decode_seconds;
    double elapsed_seconds; /* routing and waiting included */
} reply_usage;

/* Always holds everything up to and including the event at hand, also in a stream. */
typedef struct server_reply {
    const served_model *served;
    const struct expert_choice *choice;
    const char *model;
    char id[REPLY_ID_SIZE]; /* as a part's */
    long long created;      /* Unix time */
    reply_choice *choices;  /* [choice_count] */
    size_t choice_count;
    reply_usage usage;
} server_reply;

typedef enum reply_event_kind {
    REPLY_BEGIN,      /* once, first */
    REPLY_PART_BEGIN, /* `part` has no text yet */
    REPLY_PART_TEXT,  /* `part` has grown by `text` */
    REPLY_PART_END,   /* `part` is whole, or cut short */
    REPLY_HEARTBEAT,  /* nothing has long been sent; the choice is unfinished */
    REPLY_FINISH,     /* the choice's last event */
    REPLY_END,        /* once, last: the usage is complete */
    REPLY_FAULT,      /* last, in place of what was still to come */
} reply_event_kind;

typedef struct reply_event {
    reply_event_kind kind;
    size_t choice;
    const reply_part *part; /* the choice's last; NULL if it has none */
    const char *text;       /* [length], valid UTF-8; lives during the call */
    size_t length;
    const server_fault *fault; /* with REPLY_FAULT */
} reply_event;

/* How a wire format writes replies. `state` is the one that came with the request. */
typedef struct reply_writer {
    /* Writes any number of events, each between http_event_begin and http_event_end. */
    void (*write_event)(void *state, const server_reply *reply, const reply_event *event,
                        server_text *out);
    /* Writes the JSON of a finished reply that is not streamed. */
    void (*write_whole)(void *state, const server_reply *reply, server_text *out);
} reply_writer;

/* The text of all parts of that kind. Free it with text_free. A failure sets `out->failed`. */
server_text reply_join(const reply_choice *choice, reply_part_kind kind, server_text *out);

const char *reply_mode(const server_reply *reply); /* "early" or "full" */

/* Writes the members "timings" and "x_rushd" of a finished reply. */
void reply_write_report(const server_reply *reply, server_text *out);

/* Writes "x_rushd" alone, and only if the reply is finished and had an expert or a predictor. */
void reply_write_pipeline_if_used(const server_reply *reply, server_text *out);

#endif
