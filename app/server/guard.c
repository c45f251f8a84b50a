#include "server/guard.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "server/listener.h"

static bool is_listed(server_names names, const char *name) {
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], "*") == 0 || strcasecmp(names.items[i], name) == 0)
            return true;
    return false;
}

/* An address in numbers is safe, since nobody can point it elsewhere. */
static bool allows_host(const server_options *options, bool is_loopback, const char *header) {
    bool bracketed = *header == '[';
    const char *start = header + bracketed;
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, bracketed ? "]" : ":"), start);
    return strcasecmp(name, "localhost") == 0 || strcasecmp(name, options->host) == 0 ||
           listener_is_address(name, is_loopback) || is_listed(options->hosts, name) ||
           is_listed(options->hosts, header);
}

static bool is_own_origin(const char *origin, const char *host) {
    const char *separator = strstr(origin, "://");
    return host && separator && strcasecmp(separator + strlen("://"), host) == 0;
}

const char *guard_check_site(http_exchange *exchange, const server_options *options,
                             bool is_loopback) {
    const char *host = http_header(exchange, "Host"), *origin = http_header(exchange, "Origin");
    if (host && !allows_host(options, is_loopback, host))
        fault_set(http_fault(exchange), 403, "host_not_allowed",
                  "the Host %.100s is not allowed; see --allow-host", host);
    else if (origin && !is_own_origin(origin, host) && !is_listed(options->origins, origin))
        fault_set(http_fault(exchange), 403, "origin_not_allowed",
                  "the Origin %.100s is not allowed; see --allow-origin", origin);
    else
        return origin;
    return NULL;
}

/* Its time depends only on the length of `given`. `key` is not empty. */
static bool is_key(const char *given, const char *key, size_t key_length) {
    size_t length = given ? strlen(given) : 0;
    volatile size_t difference = length ^ key_length;
    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)(given[i] ^ key[i % key_length]);
    return difference == 0;
}

static const char *bearer_token(const char *header) {
    static const char scheme[] = "Bearer ";
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return NULL;
    header += strlen(scheme);
    return header + strspn(header, " ");
}

void guard_check_key(http_exchange *exchange, const char *key) {
    size_t length = key ? strlen(key) : 0;
    if (length && !is_key(bearer_token(http_header(exchange, "Authorization")), key, length) &&
        !is_key(http_header(exchange, "x-api-key"), key, length))
        fault_set(http_fault(exchange), 401, "invalid_api_key",
                  "the API key is missing or wrong; send it as 'Authorization: Bearer KEY'");
}
