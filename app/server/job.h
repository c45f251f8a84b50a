/* Runs prompts through the scheduler, and answers a request with what comes back. */
#ifndef SERVER_JOB_H
#define SERVER_JOB_H

#include "server/reply.h"
#include "server/sampling.h"

/* What it points to must live as long as the exchange. */
typedef struct job_request {
    const saker_token_span *prompts; /* [prompt_count]; a prompt's choices follow one another */
    size_t prompt_count;
    server_sampling sampling;
    const saker_reply_format *format; /* splits the text into parts; NULL: it is all content */
    bool scores_end_token;
    bool stream;
    const reply_writer *writer;
    void *state;
} job_request;

/* Does nothing if the request has a fault. The prompts have passed tokens_check_length. */
void job_respond(http_exchange *exchange, const job_request *request);

#endif
