/* Does a request's deciding on a thread of its own, so that the connection's is free to send
 * heartbeats. */
#ifndef SERVER_DECIDE_TASK_H
#define SERVER_DECIDE_TASK_H

#include "server/http.h"

typedef struct decide_task decide_task;
typedef struct task_request task_request;

/* Runs on the task's thread, and writes the JSON, or a stream's last event. That is dropped if one
 * of its calls on the task fails, after which the others do nothing. */
typedef void task_work(decide_task *task, const task_request *request, server_text *out);

/* What it points to must live as long as the exchange. */
struct task_request {
    const char *text; /* [length] */
    size_t length;
    json_object *schema;                   /* NULL: the profile's */
    const char *text_field, *schema_field; /* what a fault in each is said to be in */
    const saker_profile *profile;          /* or NULL */
    saker_decide_options options;          /* but for `cancel` and `user` */
    bool stream;
    task_work *work;
    const void *user;
};

/* Responds, or leaves a fault; does nothing if there is one already. */
void task_respond(http_exchange *exchange, const task_request *request);

/* The rest is for `work`. */

/* The task owns the decision. NULL after a failure. */
const saker_decision *task_decide(decide_task *task);

/* Writes the naive mode's report to `out`. A stream also gets an event for each token. */
void task_write_naive(decide_task *task, server_text *out);

/* Does what is done once for a schema, so that neither mode is charged with it. */
void task_warm_up(decide_task *task);

#endif
