/* The open connections, and the deadlines that keep a slow client from holding one for ever.
 * libmicrohttpd's own timeout would not do: every byte that drips in restarts it. */
#ifndef SERVER_CONNECTIONS_H
#define SERVER_CONNECTIONS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

/* A client gets the timeout, and a second more for each time this many bytes cross. */
enum { CONNECTION_BYTES_PER_SECOND = 16384 };

typedef struct server_connection {
    LIST_ENTRY(server_connection) link;
    int socket;
    size_t ordinal; /* how many were open once it was */
    double timeout;
    _Atomic double deadline; /* infinite while it is the client that waits */
} server_connection;

/* Starts as {.lock = PTHREAD_MUTEX_INITIALIZER}. */
typedef struct connection_list {
    pthread_mutex_t lock;
    LIST_HEAD(, server_connection) open;
    atomic_size_t count;
} connection_list;

/* Starts the clock. Returns NULL if memory ran out. The socket must stay open until removal. */
server_connection *connections_add(connection_list *list, int socket, double timeout);
void connections_remove(connection_list *list, server_connection *connection);

/* Shuts down the sockets of those that are past their deadline. */
void connections_expire(connection_list *list);

/* Only the connection's own thread may call these three. */
void connection_start_clock(server_connection *connection);
void connection_allow_bytes(server_connection *connection, size_t bytes);
void connection_stop_clock(server_connection *connection);

bool connection_is_closed(const server_connection *connection);

#endif
