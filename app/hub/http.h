/* Requests to the hub, with its token, redirects, stall timeouts and retries. */
#ifndef HUB_HTTP_H
#define HUB_HTTP_H

#include "hub/common.h"

typedef struct hub_http hub_http;

/* Borrows `options`. With `patient` false, nothing is tried a second time. */
saker_status hub_http_open(const hub_options *options, bool patient, hub_http **http,
                           saker_error *error);
void hub_http_close(hub_http *http);

const char *hub_http_endpoint(const hub_http *http); /* without a slash at its end */
bool hub_http_has_token(const hub_http *http);

/* Percent-encodes a name of at most HUB_MAX_NAME bytes for the path of an address. */
hub_path hub_http_escape(const char *name, bool keep_slashes);

typedef struct hub_request {
    const char *path; /* after the endpoint, starting with a slash */
    int64_t offset;   /* the first byte wanted */

    /* Takes the body of a successful response in order, with each part's offset. That goes back
     * to 0 if the server cannot resume. NULL asks for the headers only. */
    saker_status (*receive)(void *user, int64_t offset, const char *data, size_t size,
                            saker_error *error);
    void *user;
} hub_request;

typedef struct hub_response {
    long code;                        /* 200 for any success */
    char error_code[32];              /* the hub's own, such as GatedRepo; may be empty */
    char hash[HUB_SHA256_DIGITS + 1]; /* the file's SHA-256 or git SHA-1; may be empty */
    int64_t size;                     /* the file's, if only headers were asked for; may be -1 */
} hub_response;

/* A refusal, such as a 404, is an answer and no failure. */
saker_status hub_http_request(hub_http *http, const hub_request *request, hub_response *response,
                              saker_error *error);

#endif
