/* The listening socket. */
#ifndef SERVER_LISTENER_H
#define SERVER_LISTENER_H

#include "saker/saker.h"

typedef struct server_listener {
    int socket;
    bool is_loopback;
    char url[128];
} server_listener;

saker_status listener_open(const char *host, int port, server_listener *listener,
                           saker_error *error);

/* Whether `host` is an IPv4 or IPv6 address in numbers and, if `only_loopback`, of that kind. */
bool listener_is_address(const char *host, bool only_loopback);

#endif
