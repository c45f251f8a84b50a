/* Who may use the server. */
#ifndef SERVER_GUARD_H
#define SERVER_GUARD_H

#include "server/http.h"
#include "server/server.h"

/* Refuses a foreign Host, by which a web page could reach this machine under its own name, and a
 * foreign Origin. Returns the Origin if there is one and it is allowed. */
const char *guard_check_site(http_exchange *exchange, const server_options *options,
                             bool is_loopback);

/* Takes the key as a bearer token or as x-api-key. `key` may be NULL. */
void guard_check_key(http_exchange *exchange, const char *key);

#endif
