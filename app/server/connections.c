#include "server/connections.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "server/clock.h"

/* Where it exists, this sees a close even behind bytes that are not yet read. */
#ifndef POLLRDHUP
#define POLLRDHUP 0
#endif

server_connection *connections_add(connection_list *list, int socket, double timeout) {
    server_connection *connection = malloc(sizeof *connection);
    if (!connection)
        return NULL;
    *connection = (server_connection){.socket = socket, .timeout = timeout};
    connection_start_clock(connection);
    pthread_mutex_lock(&list->lock);
    LIST_INSERT_HEAD(&list->open, connection, link);
    connection->ordinal = ++list->count;
    pthread_mutex_unlock(&list->lock);
    return connection;
}

void connections_remove(connection_list *list, server_connection *connection) {
    pthread_mutex_lock(&list->lock);
    LIST_REMOVE(connection, link);
    list->count--;
    pthread_mutex_unlock(&list->lock);
    free(connection);
}

void connections_expire(connection_list *list) {
    double now = clock_seconds();
    pthread_mutex_lock(&list->lock);
    for (server_connection *each = LIST_FIRST(&list->open); each; each = LIST_NEXT(each, link))
        if (now > each->deadline)
            shutdown(each->socket, SHUT_RDWR);
    pthread_mutex_unlock(&list->lock);
}

void connection_start_clock(server_connection *connection) {
    connection->deadline = clock_seconds() + connection->timeout;
}

void connection_allow_bytes(server_connection *connection, size_t bytes) {
    double deadline = connection->deadline;
    connection->deadline = deadline + (double)bytes / CONNECTION_BYTES_PER_SECOND;
}

void connection_stop_clock(server_connection *connection) {
    connection->deadline = INFINITY;
}

bool connection_is_closed(const server_connection *connection) {
    struct pollfd watched = {.fd = connection->socket, .events = POLLIN | POLLRDHUP};
    if (poll(&watched, 1, 0) <= 0)
        return false;
    if (watched.revents & (POLLRDHUP | POLLHUP | POLLERR))
        return true;
    char byte;
    ssize_t peeked = recv(connection->socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
    return peeked == 0 || (peeked < 0 && errno != EAGAIN && errno != EINTR);
}
