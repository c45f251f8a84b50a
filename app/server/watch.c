#include "server/watch.h"

#include "server/clock.h"
#include "server/service.h"

/* Layers come too often for a system call each. */
static const double SECONDS_BETWEEN_PEEKS = 0.002;

bool watch_should_stop(server_watch *watch) {
    double now = clock_seconds();
    if (!watch->client_left && now >= watch->next_peek) {
        watch->client_left = http_client_left(watch->exchange);
        watch->next_peek = now + SECONDS_BETWEEN_PEEKS;
    }
    return watch->client_left || http_service(watch->exchange)->phase == SERVICE_ABORTING;
}

void watch_explain_stop(const server_service *service, server_fault *fault) {
    if (service->phase == SERVICE_ABORTING)
        fault_set(fault, 503, "stopping", "the server stopped before the reply was done");
    else
        fault_set(fault, FAULT_CLIENT_LEFT, NULL, "the client closed its connection");
}
