/* libmicrohttpd's callbacks, and the server's life from listening to draining. */
#include "server/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "server/clock.h"
#include "server/listener.h"
#include "server/request.h"

enum {
    SPARE_CONNECTIONS = 64, /* accepted beyond the limit, to be told of it */
    OPEN_FILES = 1024,      /* macOS starts with too few for those */
    CONNECTION_BUFFER_BYTES = 128 << 10,
    TICK_MICROSECONDS = 50000,
    ABORT_SECONDS = 2, /* for cancelled replies to say so */
};

struct server {
    server_options options;
    server_listener listener;
    server_service service;
    struct MHD_Daemon *daemon;
    pthread_t watchdog;
    atomic_bool watching;
    pthread_mutex_t log_lock;
};

void server_log(server *self, const char *line) {
    pthread_mutex_lock(&self->log_lock);
    self->options.log(line);
    pthread_mutex_unlock(&self->log_lock);
}

static void on_notice(void *user, const char *message) {
    char line[1200];
    snprintf(line, sizeof line, "note: %s", message);
    server_log(user, line);
}

static void on_connection(void *user, struct MHD_Connection *handle, void **connection,
                          enum MHD_ConnectionNotificationCode code) {
    server *self = user;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        int socket = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *connection = connections_add(&self->service.connections, socket, self->options.timeout);
    } else if (*connection) {
        connections_remove(&self->service.connections, *connection);
    }
}

static http_exchange *open_exchange(server *self, struct MHD_Connection *handle, const char *path,
                                    const char *method) {
    server_connection *connection =
        MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    http_exchange *exchange = connection ? malloc(sizeof *exchange) : NULL;
    if (!exchange)
        return NULL;
    *exchange = (http_exchange){.handle = handle,
                                .connection = connection,
                                .service = &self->service,
                                .method = method,
                                .path = path,
                                .started = clock_seconds()};
    self->service.requests++;
    return exchange;
}

/* Called once with the headers, once for each piece of the body, and once after it. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *handle, const char *path,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *size, void **context) {
    (void)version;
    server *self = user;
    http_exchange *exchange = *context;
    if (!exchange) {
        *context = exchange = open_exchange(self, handle, path, method);
        if (!exchange)
            return MHD_NO;
        if (request_begin(exchange, &self->options, self->listener.is_loopback))
            return MHD_YES;
    } else if (*size) {
        request_receive(exchange, bytes, *size);
        *size = 0;
        return MHD_YES;
    }
    request_handle(exchange);
    return exchange_send(exchange) ? MHD_YES : MHD_NO;
}

/* A fault's message may quote the request, so only its code is logged. */
static void log_exchange(server *self, http_exchange *exchange, bool delivered) {
    int status = exchange->fault.status;
    if (!status)
        status = delivered ? MHD_HTTP_OK : FAULT_CLIENT_LEFT;
    if (exchange->omissions)
        http_log(exchange, "omitted=%zu", exchange->omissions);
    if (exchange->fault.code)
        http_log(exchange, "error=%s", exchange->fault.code);
    char line[512];
    snprintf(line, sizeof line, "%.10s %.80s %d %.3fs%s", exchange->method, exchange->path, status,
             clock_seconds() - exchange->started, exchange->log.data ? exchange->log.data : "");
    server_log(self, line);
    self->service.responses[status / 100]++;
}

static void on_completed(void *user, struct MHD_Connection *handle, void **context,
                         enum MHD_RequestTerminationCode code) {
    (void)handle;
    server *self = user;
    http_exchange *exchange = *context;
    if (!exchange)
        return;
    *context = NULL;
    exchange_release(exchange);
    /* Until the model is loaded, the log belongs to its progress bar. */
    if (self->service.phase != SERVICE_LOADING)
        log_exchange(self, exchange, code == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    connection_start_clock(exchange->connection);
    text_free(&exchange->log);
    free(exchange);
    self->service.requests--;
}

static void *watch(void *user) {
    server *self = user;
    for (; self->watching; usleep(TICK_MICROSECONDS))
        connections_expire(&self->service.connections);
    return NULL;
}

static void raise_file_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= OPEN_FILES)
        return;
    limit.rlim_cur = limit.rlim_max < OPEN_FILES ? limit.rlim_max : OPEN_FILES;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static bool start_threads(server *self) {
    // clang-format off
    self->daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        on_request, self,
        MHD_OPTION_LISTEN_SOCKET, self->listener.socket,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, self,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, self,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(REQUEST_MAX_CONNECTIONS + SPARE_CONNECTIONS),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BUFFER_BYTES,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)SERVICE_STACK_BYTES,
        MHD_OPTION_END);
    // clang-format on
    self->watching = true;
    if (self->daemon && pthread_create(&self->watchdog, NULL, watch, self) == 0)
        return true;
    if (self->daemon)
        MHD_stop_daemon(self->daemon);
    else
        close(self->listener.socket);
    return false;
}

static saker_status fail_to_start(saker_error *error) {
    return fault_error(error, SAKER_ERROR_MEMORY, "out of memory or threads for the server");
}

saker_status server_open(const server_options *options, server **opened, saker_error *error) {
    server *self = malloc(sizeof *self);
    if (!self)
        return fail_to_start(error);
    *self = (server){.options = *options,
                     .service.profiles = options->profiles,
                     .service.ngram = options->ngram,
                     .service.draft_tokens = options->draft_tokens,
                     .service.seed = options->seed,
                     .service.connections.lock = PTHREAD_MUTEX_INITIALIZER,
                     .log_lock = PTHREAD_MUTEX_INITIALIZER};
    raise_file_limit();
    saker_status status = listener_open(options->host, options->port, &self->listener, error);
    if (status == SAKER_OK && !start_threads(self))
        status = fail_to_start(error);
    if (status == SAKER_OK)
        *opened = self;
    else
        free(self);
    return status;
}

const char *server_url(const server *self) {
    return self->listener.url;
}

bool server_is_loopback(const server *self) {
    return self->listener.is_loopback;
}

static saker_scheduler_options with_log(server *self, saker_scheduler_options options) {
    options.on_notice = on_notice;
    options.user = self;
    return options;
}

saker_status server_prepare(server *self, const server_models *models,
                            const saker_scheduler_options *options, uint64_t *reserved,
                            saker_error *error) {
    return panel_open(&self->service.panel, models, with_log(self, *options), reserved, error);
}

saker_status server_serve(server *self, const server_models *models,
                          const saker_scheduler_options *options, saker_scheduler_info *limits,
                          saker_error *error) {
    saker_status status = service_start(&self->service, models, with_log(self, *options), error);
    if (status == SAKER_OK)
        *limits = served_figures(&self->service.main);
    return status;
}

static void wait_for_requests(server_service *service, service_phase phase, double seconds) {
    service->phase = phase;
    for (double end = clock_seconds() + seconds; service->requests && clock_seconds() < end;)
        usleep(TICK_MICROSECONDS);
}

void server_close(server *self) {
    if (self->service.phase == SERVICE_LIVE) {
        wait_for_requests(&self->service, SERVICE_DRAINING, self->options.timeout);
        wait_for_requests(&self->service, SERVICE_ABORTING, ABORT_SECONDS);
    }
    self->watching = false;
    pthread_join(self->watchdog, NULL);
    MHD_stop_daemon(self->daemon);
    service_stop(&self->service);
    free(self);
}
