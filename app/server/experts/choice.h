/* Which expert answers a request. Once one is chosen, http_model gives its model. */
#ifndef SERVER_EXPERTS_CHOICE_H
#define SERVER_EXPERTS_CHOICE_H

#include "server/experts/panel.h"

/* Starts as {0}. */
typedef struct expert_choice {
    server_expert *expert; /* NULL while there is none */
    expert_route route;
    const served_model *model; /* NULL: the main one */
} expert_choice;

/* Chooses the expert that the body names in `expert` or as `model`, if it does. Either function
 * does nothing if there is a fault or a choice already, and may wait for a model. */
void choice_take_named(http_exchange *exchange);

/* The same, or else asks the router about `messages`, which are in OpenAI's form. */
void choice_route(http_exchange *exchange, json_object *messages);

/* Says that the chosen expert, if any, is to answer: puts what it is made of into the options, and
 * it into the counters and the log. */
void choice_apply(http_exchange *exchange, saker_generate_options *options);

/* Tells the conversation's next turn who answered this one. */
void choice_remember(http_exchange *exchange, json_object *messages);

#endif
