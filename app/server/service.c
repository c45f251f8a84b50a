#include "server/service.h"

#include <time.h>

enum { DECIDERS_SHARE = 4 }; /* they may hold one part in this many of the cache's memory */

saker_status service_start(server_service *service, const server_models *models,
                           saker_scheduler_options options, saker_error *error) {
    SERVER_TRY(panel_equip(&service->panel, models->main, &options.memory_bytes, error));
    SERVER_TRY(served_start(&service->main, models->main, &options, error));
    saker_scheduler_info limits = served_figures(&service->main);
    SERVER_TRY(panel_start(&service->panel, &limits, error));
    service->name = models->name;
    service->skip = models->skip;
    service->created = time(NULL);
    deciders_open(&service->deciders, models->main, limits.max_context,
                  limits.memory_bytes / DECIDERS_SHARE);
    queue_open(&service->decisions, &limits);
    service->phase = SERVICE_LIVE;
    return SAKER_OK;
}

void service_stop(server_service *service) {
    if (service->phase != SERVICE_LOADING) {
        queue_close(&service->decisions);
        deciders_close(&service->deciders);
    }
    served_stop(&service->main);
    panel_close(&service->panel);
}
