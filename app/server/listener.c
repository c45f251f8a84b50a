#include "server/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool listener_is_address(const char *host, bool only_loopback) {
    struct in_addr short_form;
    struct in6_addr long_form;
    if (inet_pton(AF_INET, host, &short_form) == 1)
        return !only_loopback || ntohl(short_form.s_addr) >> 24 == 127;
    return inet_pton(AF_INET6, host, &long_form) == 1 &&
           (!only_loopback || IN6_IS_ADDR_LOOPBACK(&long_form));
}

/* Returns the socket, or -1 with errno set. */
static int listen_at(const struct addrinfo *address) {
    int on = 1, opened = socket(address->ai_family, SOCK_STREAM, 0);
    if (opened < 0)
        return -1;
    if (setsockopt(opened, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(opened, address->ai_addr, address->ai_addrlen) == 0 && listen(opened, SOMAXCONN) == 0)
        return opened;
    int reason = errno;
    close(opened);
    errno = reason;
    return -1;
}

static void describe(server_listener *listener) {
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[96] = "", port[8] = "";
    if (getsockname(listener->socket, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    listener->is_loopback = listener_is_address(host, true);
    snprintf(listener->url, sizeof listener->url,
             strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s", host, port);
}

static saker_status fail(const char *host, int port, const char *reason, saker_error *error) {
    snprintf(error->message, sizeof error->message, "cannot listen on %s, port %d: %s", host, port,
             reason);
    return error->status = SAKER_ERROR_IO;
}

saker_status listener_open(const char *host, int port, server_listener *listener,
                           saker_error *error) {
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *addresses;
    int result = getaddrinfo(host, service, &hints, &addresses);
    if (result != 0)
        return fail(host, port, gai_strerror(result), error);

    /* A port that is taken at one of a name's addresses must not be shared with its owner. */
    int reason = 0;
    listener->socket = -1;
    for (const struct addrinfo *each = addresses;
         each && listener->socket < 0 && reason != EADDRINUSE; each = each->ai_next) {
        listener->socket = listen_at(each);
        reason = errno;
    }
    freeaddrinfo(addresses);
    if (listener->socket < 0)
        return fail(host, port,
                    reason == EADDRINUSE ? "it is in use; choose another with --port"
                                         : strerror(reason),
                    error);
    describe(listener);
    return SAKER_OK;
}
