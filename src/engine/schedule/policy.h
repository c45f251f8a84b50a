/* Who starts, and who gets how many rows of a step. It handles only integers. */
#ifndef SK_ENGINE_SCHEDULE_POLICY_H
#define SK_ENGINE_SCHEDULE_POLICY_H

#include "saker/common.h"

enum {
    SK_STREAM_ROWS = 16,       /* the most for one stream: a token or forced ones, and a draft */
    SK_PROMPT_ROWS = 256,      /* for all prompts of a step that nobody is waiting for */
    SK_BRIEF_PROMPT_ROWS = 32, /* for all prompts of a step that gives someone a token */
    SK_WORTH_WAITING = 16,     /* shared tokens */
    SK_MAX_OVERTAKES = 16,
};

typedef struct sk_demand {
    size_t wanted;  /* rows until it gives a token, or what another request waits for; 0: none */
    bool streaming; /* past its prompt */
    size_t granted; /* set by sk_share_rows */
} sk_demand;

/* `demands` are in order of arrival. Every stream gets its rows. Of the rows for prompts the oldest
 * gets a few, so that none starves, and the rest go to those that are nearest to their end.
 * `prompt_rows` is SK_PROMPT_ROWS, or more where experts stream: then no step is kept brief, since
 * a few rows read nearly as many experts as many do. */
void sk_share_rows(sk_demand *demands, size_t count, size_t prompt_rows);

typedef struct sk_applicant {
    size_t reusable;       /* of its tokens, those that need not be its own work */
    size_t ready;          /* of those, how many are computed already */
    size_t coming;         /* or will be, by a running request */
    size_t promised;       /* what was coming when it last waited for that */
    uint64_t needed_bytes; /* by it and all running requests, to get past their prompts */
    size_t overtaken;      /* by later requests, while it waited for memory */
} sk_applicant;

typedef enum sk_verdict {
    SK_START,
    SK_AWAIT_PREFIX,
    SK_AWAIT_MEMORY,
    SK_HOLD_QUEUE, /* awaits memory, and no later request may start */
} sk_verdict;

/* A request that would run alone always starts. */
sk_verdict sk_judge(const sk_applicant *applicant, size_t running, uint64_t budget);

#endif
