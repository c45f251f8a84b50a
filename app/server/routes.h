/* The table of routes. */
#ifndef SERVER_ROUTES_H
#define SERVER_ROUTES_H

#include "server/http.h"

/* NULL if no route has the path. */
const http_route *routes_find(const char *path);

/* `route` may be NULL. */
http_fault_writer *routes_fault_writer(const http_route *route);

#endif
