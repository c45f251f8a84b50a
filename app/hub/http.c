#include "hub/http.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/clock.h"

enum {
    MAX_REDIRECTS = 10,
    MAX_RETRIES = 5, /* in a row that bring no new byte */
    MAX_RETRY_AFTER_SECONDS = 60,
    CONNECT_SECONDS = 10,
    STALL_SECONDS = 30,
    MAX_TOKEN = 4000,
};

#define FIRST_BACKOFF_SECONDS 0.25

struct hub_http {
    const hub_options *options;
    CURL *curl;
    hub_path endpoint;
    size_t origin_size; /* of the endpoint's scheme, host and port */
    struct curl_slist *authorization;
    long stall_seconds;
    bool patient;
    bool reached; /* the hub has answered once, so a failure to connect may pass */
};

/* One request, across its redirects and retries. */
typedef struct transfer {
    hub_http *http;
    const hub_request *request;
    hub_response *response;
    int64_t offset;   /* of the body's next byte */
    int64_t furthest; /* the highest that `offset` has been */

    /* Of the latest response. */
    bool body_started;
    char etag[HUB_SHA256_DIGITS + 1];
    double last_heard;
    saker_status status; /* why a callback ended it */
    char reason[CURL_ERROR_SIZE];
    bool may_pass; /* its failure is worth a retry */
    saker_error failure;
} transfer;

static saker_status read_endpoint(hub_http *http, saker_error *error) {
    const char *endpoint = hub_setting("HF_ENDPOINT");
    if (!endpoint)
        endpoint = "https://huggingface.co";
    size_t size = strlen(endpoint);
    while (size > 0 && endpoint[size - 1] == '/')
        size--;
    http->endpoint = hub_format("%.*s", (int)size, endpoint);
    endpoint = http->endpoint.text;
    if (size > HUB_MAX_SETTING ||
        (strncmp(endpoint, "http://", 7) != 0 && strncmp(endpoint, "https://", 8) != 0))
        return hub_fail(error, SAKER_ERROR_IO, "HF_ENDPOINT is not an http or https address: %s",
                        endpoint);
    const char *host = strchr(endpoint, '/') + 2;
    http->origin_size = (size_t)(host - endpoint) + strcspn(host, "/");
    return SAKER_OK;
}

static saker_status read_token(hub_http *http, saker_error *error) {
    static const char blank[] = " \t\r\n";
    char stored[MAX_TOKEN + 2] = "";
    hub_path source = {"HF_TOKEN"};
    const char *token = hub_setting(source.text);
    if (!token && hub_locate("HF_TOKEN_PATH", "token", &source, NULL) == SAKER_OK)
        hub_read_text(source.text, stored, sizeof stored);
    token = token ? token + strspn(token, blank) : stored + strspn(stored, blank);
    size_t size = strcspn(token, blank);
    if (size > MAX_TOKEN || token[size + strspn(token + size, blank)] != '\0')
        return hub_fail(error, SAKER_ERROR_FORMAT, "%s must hold one word, of at most %d bytes",
                        source.text, MAX_TOKEN);
    if (size == 0)
        return SAKER_OK;
    http->authorization =
        curl_slist_append(NULL, hub_format("Authorization: Bearer %.*s", (int)size, token).text);
    return http->authorization ? SAKER_OK : hub_fail_memory(error);
}

static bool is_success(long code) {
    return code == 200 || code == 206;
}

static long response_code(CURL *curl) {
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

/* An ETag is quoted, and may be marked weak. `hash` is left alone unless it is a checksum. */
static void read_hash(const char *etag, char hash[HUB_SHA256_DIGITS + 1]) {
    etag += strncmp(etag, "W/", 2) == 0 ? 2 : 0;
    etag += *etag == '"';
    hub_path bare = hub_format("%.*s", (int)strcspn(etag, "\""), etag);
    if (hub_is_hash(bare.text, HUB_SHA1_DIGITS) || hub_is_hash(bare.text, HUB_SHA256_DIGITS))
        memcpy(hash, bare.text, strlen(bare.text) + 1);
}

static size_t on_header(char *data, size_t one, size_t size, void *user) {
    (void)one;
    transfer *run = user;
    hub_response *response = run->response;
    run->last_heard = clock_seconds();
    char name[32], value[128];
    if (sscanf(hub_format("%.*s", (int)size, data).text, "%31[^:]: %127s", name, value) != 2)
        return size;
    if (strcasecmp(name, "etag") == 0)
        read_hash(value, run->etag);
    else if (strcasecmp(name, "x-linked-etag") == 0)
        read_hash(value, response->hash);
    else if (strcasecmp(name, "x-linked-size") == 0)
        response->size = strtoll(value, NULL, 10);
    else if (strcasecmp(name, "x-error-code") == 0)
        snprintf(response->error_code, sizeof response->error_code, "%.31s", value);
    return size;
}

static size_t on_body(char *data, size_t one, size_t size, void *user) {
    (void)one;
    transfer *run = user;
    long code = response_code(run->http->curl);
    if (!is_success(code))
        return size;
    if (!run->body_started && code == 200)
        run->offset = 0;
    run->body_started = true;
    run->status = run->request->receive(run->request->user, run->offset, data, size, &run->failure);
    run->offset += (int64_t)size;
    run->last_heard = clock_seconds();
    return run->status == SAKER_OK ? size : 0;
}

static int on_tick(void *user, curl_off_t to_get, curl_off_t got, curl_off_t to_put,
                   curl_off_t put) {
    (void)to_get, (void)got, (void)to_put, (void)put;
    transfer *run = user;
    const hub_http *http = run->http;
    if (run->status == SAKER_OK)
        run->status = hub_wait(http->options, 0, &run->failure);
    if (run->status == SAKER_OK &&
        clock_seconds() - run->last_heard > (double)http->stall_seconds) {
        run->may_pass = http->reached;
        run->status = hub_fail(&run->failure, SAKER_ERROR_IO, "%s sent nothing for %ld s",
                               http->endpoint.text, http->stall_seconds);
    }
    return run->status != SAKER_OK;
}

static saker_status start_curl(hub_http *http, saker_error *error) {
    CURL *curl = http->curl = curl_easy_init();
    if (!curl)
        return hub_fail(error, SAKER_ERROR_IO, "libcurl failed to start");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "saker/" SAKER_VERSION_TEXT);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)CURL_MAX_READ_SIZE);
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);

    const char *bundle = hub_setting("CURL_CA_BUNDLE");
    if (!bundle)
        bundle = hub_setting("SSL_CERT_FILE");
    if (bundle)
        curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);

    const char *timeout = hub_setting("HF_HUB_DOWNLOAD_TIMEOUT");
    char *end = "";
    http->stall_seconds = timeout ? strtol(timeout, &end, 10) : STALL_SECONDS;
    if (*end || http->stall_seconds < 1)
        return hub_fail(error, SAKER_ERROR_FORMAT,
                        "HF_HUB_DOWNLOAD_TIMEOUT must be a whole number of seconds, at least 1");
    return SAKER_OK;
}

saker_status hub_http_open(const hub_options *options, bool patient, hub_http **http,
                           saker_error *error) {
    *http = calloc(1, sizeof **http);
    if (!*http)
        return hub_fail_memory(error);
    (*http)->options = options;
    (*http)->patient = patient;
    saker_status status = read_endpoint(*http, error);
    if (status == SAKER_OK)
        status = read_token(*http, error);
    if (status == SAKER_OK)
        status = start_curl(*http, error);
    if (status != SAKER_OK) {
        hub_http_close(*http);
        *http = NULL;
    }
    return status;
}

void hub_http_close(hub_http *http) {
    if (!http)
        return;
    curl_easy_cleanup(http->curl);
    curl_slist_free_all(http->authorization);
    free(http);
}

const char *hub_http_endpoint(const hub_http *http) {
    return http->endpoint.text;
}

bool hub_http_has_token(const hub_http *http) {
    return http->authorization != NULL;
}

hub_path hub_http_escape(const char *name, bool keep_slashes) {
    hub_path escaped = {""};
    for (char *end = escaped.text; *name; name++) {
        bool plain = (*name >= '0' && *name <= '9') || (*name >= 'a' && *name <= 'z') ||
                     (*name >= 'A' && *name <= 'Z') || strchr(keep_slashes ? "._-/" : "._-", *name);
        end += snprintf(end, sizeof "%00", plain ? "%c" : "%%%02X", (unsigned char)*name);
    }
    return escaped;
}

static saker_status explain(transfer *run, CURLcode code) {
    const hub_http *http = run->http;
    const char *reason = run->reason[0] ? run->reason : curl_easy_strerror(code);
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return hub_fail(&run->failure, SAKER_ERROR_IO,
                        "cannot trust %s (%s); SSL_CERT_FILE or CURL_CA_BUNDLE names the "
                        "certificates to trust",
                        http->endpoint.text, reason);
    /* Without a network, a user should hear so at once. */
    run->may_pass = http->reached || code == CURLE_GOT_NOTHING || code == CURLE_RECV_ERROR;
    if (run->may_pass)
        return hub_fail(&run->failure, SAKER_ERROR_IO, "the connection to %s broke (%s)",
                        http->endpoint.text, reason);
    return hub_fail(&run->failure, SAKER_ERROR_IO, "cannot reach %s (%s); check the network",
                    http->endpoint.text, reason);
}

/* One exchange with one server. Only the endpoint's own scheme, host and port see the token. */
static saker_status exchange(transfer *run, const char *url) {
    hub_http *http = run->http;
    CURL *curl = http->curl;
    bool own =
        strncmp(url, http->endpoint.text, http->origin_size) == 0 && url[http->origin_size] == '/';
    if (curl_easy_setopt(curl, CURLOPT_URL, url) != CURLE_OK)
        return hub_fail_memory(&run->failure);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, own ? http->authorization : NULL);
    curl_easy_setopt(curl, run->request->receive ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
    hub_path range = hub_format("%lld-", (long long)run->offset);
    curl_easy_setopt(curl, CURLOPT_RANGE, run->offset > 0 ? range.text : NULL);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, run);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, run);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, run);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, run->reason);

    run->body_started = run->may_pass = false;
    run->etag[0] = '\0';
    run->last_heard = clock_seconds();
    run->status = SAKER_OK;
    CURLcode code = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    run->response->code = response_code(curl);
    http->reached |= run->response->code != 0;
    HUB_TRY(run->status);
    return code == CURLE_OK ? SAKER_OK : explain(run, code);
}

static saker_status conclude(transfer *run) {
    hub_response *response = run->response;
    long code = response->code;
    run->may_pass = code == 408 || code == 429 || code >= 500;
    if (run->may_pass)
        return hub_fail(&run->failure, SAKER_ERROR_IO, "%s is busy or failing (HTTP %ld)",
                        run->http->endpoint.text, code);
    if (!is_success(code))
        return SAKER_OK;
    response->code = 200;
    if (!response->hash[0])
        memcpy(response->hash, run->etag, sizeof run->etag);
    curl_off_t length = -1;
    curl_easy_getinfo(run->http->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    if (response->size < 0)
        response->size = length;
    return SAKER_OK;
}

static saker_status follow_redirects(transfer *run) {
    const char *endpoint = run->http->endpoint.text;
    hub_response *response = run->response;
    *response = (hub_response){.size = -1};
    HUB_TRY(exchange(run, hub_format("%s%s", endpoint, run->request->path).text));
    for (int redirects = 0; redirects < MAX_REDIRECTS; redirects++) {
        const char *url = NULL;
        curl_easy_getinfo(run->http->curl, CURLINFO_REDIRECT_URL, &url);
        if (!url)
            return conclude(run);
        /* The hub describes a large file in the redirect to its storage. */
        if (!run->request->receive && response->hash[0] && response->size >= 0) {
            response->code = 200;
            return SAKER_OK;
        }
        bool both_plain = strncmp(endpoint, "http:", 5) == 0 && strncmp(url, "http:", 5) == 0;
        if (!both_plain && strncmp(url, "https:", 6) != 0)
            return hub_fail(&run->failure, SAKER_ERROR_IO,
                            "%s redirects to an address that is not https", endpoint);
        HUB_TRY(exchange(run, url));
    }
    return hub_fail(&run->failure, SAKER_ERROR_IO, "%s redirects %d times or more", endpoint,
                    MAX_REDIRECTS);
}

static double backoff_seconds(CURL *curl, int retries) {
    curl_off_t asked = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &asked);
    if (asked > 0)
        return asked < MAX_RETRY_AFTER_SECONDS ? (double)asked : MAX_RETRY_AFTER_SECONDS;
    return FIRST_BACKOFF_SECONDS * (1 << retries);
}

saker_status hub_http_request(hub_http *http, const hub_request *request, hub_response *response,
                              saker_error *error) {
    transfer run = {.http = http,
                    .request = request,
                    .response = response,
                    .offset = request->offset,
                    .furthest = request->offset};
    for (int retries = 0;; retries++) {
        saker_status status = follow_redirects(&run);
        if (status == SAKER_OK)
            return SAKER_OK;
        if (run.offset > run.furthest) {
            run.furthest = run.offset;
            retries = 0;
        }
        if (!run.may_pass || !http->patient || retries == MAX_RETRIES)
            return hub_fail(error, status, "%s", run.failure.message);
        double seconds = backoff_seconds(http->curl, retries);
        hub_notify(http->options, "%s; trying again", run.failure.message);
        HUB_TRY(hub_wait(http->options, seconds, error));
    }
}
