/* The HTTP server, as the program sees it. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "server/experts/file.h"

typedef struct server server;

typedef struct server_names {
    const char *const *items; /* [count] */
    size_t count;
} server_names;

typedef struct server_profiles {
    const char **names;    /* [count], then NULL */
    saker_profile **items; /* [count] */
    size_t count;
} server_profiles;

/* What these point to must outlive the server. */
typedef struct server_options {
    const char *host;
    int port;            /* 0: any that is free */
    const char *api_key; /* NULL: none is asked for */
    server_names hosts;  /* allowed besides this machine's own; "*" is any */
    server_names origins;
    server_profiles profiles; /* that a decision may name */
    double timeout; /* seconds for a slow client, and for the replies under way at the end */
    void (*log)(const char *line); /* called by one thread at a time */
    int32_t ngram, draft_tokens;   /* for every reply, as in saker_generate_options */
    int64_t seed;                  /* of requests that give none; -1: random */
} server_options;

/* What a server answers with. All of it must outlive the server. */
typedef struct server_models {
    saker_model *main;
    const char *name;
    saker_skip skip; /* an expert may have another predictor, and other models have only that */

    const experts_file *experts; /* with the paths of this machine; or NULL */
    bool has_budget; /* all models are loaded with a memory budget; else none is ever unloaded */
    /* Loads another model that the file names, on any thread but one at a time. The server frees
     * it, also after a failure. */
    saker_status (*load)(const void *user, const char *path, saker_model **model,
                         saker_error *error);
    const void *user;
} server_models;

/* Starts listening. Until server_serve, every request gets a 503. */
saker_status server_open(const server_options *options, server **opened, saker_error *error);

/* Such as "http://127.0.0.1:8777". */
const char *server_url(const server *self);
bool server_is_loopback(const server *self);

/* Adds a line to the log, which once the server is ready other threads write to as well. */
void server_log(server *self, const char *line);

/* Checks the experts' own models, and so needs no main one yet. `reserved` receives the bytes of a
 * budget that they take, which the main model must be loaded without. */
saker_status server_prepare(server *self, const server_models *models,
                            const saker_scheduler_options *options, uint64_t *reserved,
                            saker_error *error);

/* Warms the main model up and starts answering. `limits` receives those in force for it. */
saker_status server_serve(server *self, const server_models *models,
                          const saker_scheduler_options *options, saker_scheduler_info *limits,
                          saker_error *error);

/* Refuses new requests, lets those under way finish within the timeout, saves the cached state and
 * frees the server. */
void server_close(server *self);

#endif
