#include "hub/remote.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LISTING_MIB = 64 };

/* `name` is NULL if the repo itself was asked for. */
static saker_status explain_refusal(const hub_http *http, const hub_snapshot *snapshot,
                                    const char *revision, const char *name,
                                    const hub_response *response, saker_error *error) {
    const char *hub = hub_http_endpoint(http), *id = snapshot->id;
    const char *advice = hub_http_has_token(http)
                             ? "check that the token (HF_TOKEN, or the saved one) has access"
                             : "set HF_TOKEN to an access token";
    bool denied = response->code == 401 || response->code == 403;
    if (strcmp(response->error_code, "GatedRepo") == 0)
        return hub_fail(error, SAKER_ERROR_IO, "%s is gated: accept its terms at %s/%s, and %s", id,
                        hub, id, advice);
    if (strcmp(response->error_code, "RevisionNotFound") == 0)
        return hub_fail(error, SAKER_ERROR_IO, "%s has no revision '%s'", id, revision);
    if (!name && (denied || response->code == 404))
        return hub_fail(error, SAKER_ERROR_IO,
                        "%s%s%s was not found on %s (HTTP %ld); if it is private, %s", id,
                        strcmp(revision, "main") ? "@" : "",
                        strcmp(revision, "main") ? revision : "", hub, response->code, advice);
    if (denied)
        return hub_fail(error, SAKER_ERROR_IO, "access to %s of %s was denied (HTTP %ld); %s", name,
                        id, response->code, advice);
    return hub_fail(error, SAKER_ERROR_IO, "%s answers HTTP %ld for %s of %s", hub, response->code,
                    name ? name : "the file list", id);
}

static saker_status collect(void *user, int64_t offset, const char *data, size_t size,
                            saker_error *error) {
    char **text = user;
    size_t end = (size_t)offset + size;
    if (end > (size_t)MAX_LISTING_MIB << 20)
        return hub_fail(error, SAKER_ERROR_LIMIT, "the repo's file list is larger than %d MiB",
                        MAX_LISTING_MIB);
    char *grown = realloc(*text, end + 1);
    if (!grown)
        return hub_fail_memory(error);
    memcpy(grown + offset, data, size);
    grown[end] = '\0';
    *text = grown;
    return SAKER_OK;
}

static saker_status read_listing(const json_object *listing, const char *hub,
                                 hub_snapshot *snapshot, json_object *names, saker_error *error) {
    const char *commit = json_object_get_string(hub_member(listing, "sha", json_type_string));
    const json_object *files = hub_member(listing, "siblings", json_type_array);
    if (!commit || !hub_is_hash(commit, HUB_SHA1_DIGITS) || !files)
        return hub_fail(error, SAKER_ERROR_FORMAT,
                        "the answer of %s holds no commit and file list for %s; is it a hub?", hub,
                        snapshot->id);
    memcpy(snapshot->commit, commit, HUB_SHA1_DIGITS);
    for (size_t i = 0; i < json_object_array_length(files); i++) {
        json_object *name =
            hub_member(json_object_array_get_idx(files, i), "rfilename", json_type_string);
        if (name && json_object_object_add(names, json_object_get_string(name), NULL) != 0)
            return hub_fail_memory(error);
    }
    return SAKER_OK;
}

saker_status hub_remote_list(hub_http *http, hub_snapshot *snapshot, const char *revision,
                             json_object *names, saker_error *error) {
    hub_path path = hub_format("/api/models/%s/revision/%s", snapshot->id,
                               hub_http_escape(revision, false).text);
    char *text = NULL;
    hub_request request = {.path = path.text, .receive = collect, .user = &text};
    hub_response response;
    saker_status status = hub_http_request(http, &request, &response, error);
    if (status == SAKER_OK && response.code != 200)
        status = explain_refusal(http, snapshot, revision, NULL, &response, error);
    if (status == SAKER_OK) {
        json_object *listing = text ? json_tokener_parse(text) : NULL;
        status = read_listing(listing, hub_http_endpoint(http), snapshot, names, error);
        json_object_put(listing);
    }
    free(text);
    return status;
}

saker_status hub_remote_file(hub_http *http, const hub_snapshot *snapshot, const char *name,
                             hub_request request, hub_response *response, saker_error *error) {
    hub_path path = hub_format("/%s/resolve/%s/%s", snapshot->id, snapshot->commit,
                               hub_http_escape(name, true).text);
    request.path = path.text;
    HUB_TRY(hub_http_request(http, &request, response, error));
    if (response->code != 200)
        return explain_refusal(http, snapshot, snapshot->commit, name, response, error);
    return SAKER_OK;
}
