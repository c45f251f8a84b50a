/* Tells a thread that works for a request when to give up. */
#ifndef SERVER_WATCH_H
#define SERVER_WATCH_H

#include "server/http.h"

/* Starts as {.exchange = exchange}, and belongs to the thread that does the work. */
typedef struct server_watch {
    const http_exchange *exchange;
    double next_peek;
    bool client_left;
} server_watch;

/* Whether the client has left, or the server will wait no longer. Cheap enough for every layer. */
bool watch_should_stop(server_watch *watch);

/* Records why work was given up. */
void watch_explain_stop(const server_service *service, server_fault *fault);

#endif
