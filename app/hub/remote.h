/* What the hub says about a repo, and its refusals in words that a user can act on. */
#ifndef HUB_REMOTE_H
#define HUB_REMOTE_H

#include "hub/cache.h"
#include "hub/http.h"

/* Sets the snapshot's commit to that of `revision`, and adds the names of its files to the keys of
 * the JSON object `names`. */
saker_status hub_remote_list(hub_http *http, hub_snapshot *snapshot, const char *revision,
                             json_object *names, saker_error *error);

/* Runs `request`, whose path it supplies, on a file of the snapshot. A refusal is a failure. */
saker_status hub_remote_file(hub_http *http, const hub_snapshot *snapshot, const char *name,
                             hub_request request, hub_response *response, saker_error *error);

#endif
