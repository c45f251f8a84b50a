/* Deciding between the cache and the hub, and what to bring from the hub. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "hub/download.h"
#include "hub/files.h"
#include "hub/gguf.h"

typedef struct update {
    hub_http *http;
    hub_snapshot *snapshot;
    const hub_options *options;
    json_object *listed, *wanted; /* sets of file names, as keys */
} update;

static bool is_listed(const update *run, const char *name) {
    return json_object_object_get_ex(run->listed, name, NULL);
}

static saker_status want(update *run, const char *name, saker_error *error) {
    return json_object_object_add(run->wanted, name, NULL) == 0 ? SAKER_OK : hub_fail_memory(error);
}

static saker_status check_listing(const update *run, saker_error *error) {
    const char *id = run->snapshot->id;
    hub_files files = run->options->files;
    bool has_weights = is_listed(run, HUB_WEIGHTS_FILE) || is_listed(run, HUB_INDEX_FILE);
    hub_path tags = hub_gguf_tags(run->listed);
    if (!has_weights && *tags.text && (files == HUB_WEIGHTS || !is_listed(run, HUB_TOKENIZER_FILE)))
        return hub_fail(error, SAKER_ERROR_UNSUPPORTED,
                        "%s holds GGUF files; choose one as %s:TAG, of %s", id, id, tags.text);
    if (files == HUB_WEIGHTS && !has_weights)
        return hub_fail(
            error, SAKER_ERROR_UNSUPPORTED,
            "%s has no safetensors weights: neither " HUB_WEIGHTS_FILE " nor " HUB_INDEX_FILE, id);
    if (is_listed(run, HUB_CONFIG_FILE) ||
        (files == HUB_TOKENIZER && is_listed(run, HUB_TOKENIZER_FILE)))
        return SAKER_OK;
    return hub_fail(error, SAKER_ERROR_UNSUPPORTED, "%s has no %s", id,
                    files == HUB_TOKENIZER ? HUB_TOKENIZER_FILE : HUB_CONFIG_FILE);
}

/* The index comes ahead of the rest, and unreported, since it decides what the total is. */
static saker_status download_index(update *run, saker_error *error) {
    hub_options quiet = *run->options;
    quiet.on_progress = NULL;
    HUB_TRY(want(run, HUB_INDEX_FILE, error));
    HUB_TRY(hub_download(run->http, run->snapshot, run->wanted, &quiet, error));
    json_object_object_del(run->wanted, HUB_INDEX_FILE);
    return SAKER_OK;
}

static saker_status choose_adapter_files(update *run, saker_error *error) {
    const char *weights =
        is_listed(run, HUB_MLX_ADAPTER_FILE) ? HUB_MLX_ADAPTER_FILE : HUB_PEFT_FILE;
    const char *needed[] = {HUB_ADAPTER_CONFIG_FILE, weights};
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++) {
        if (!is_listed(run, needed[i]))
            return hub_fail(error, SAKER_ERROR_UNSUPPORTED, "%s is no adapter: it has no %s",
                            run->snapshot->id, needed[i]);
        HUB_TRY(want(run, needed[i], error));
    }
    return SAKER_OK;
}

static saker_status choose_files(update *run, saker_error *error) {
    hub_files files = run->options->files;
    if (files == HUB_ADAPTER)
        return choose_adapter_files(run, error);
    HUB_TRY(check_listing(run, error));
    bool sharded = files == HUB_WEIGHTS && !is_listed(run, HUB_WEIGHTS_FILE);
    if (sharded)
        HUB_TRY(download_index(run, error));
    const char *name;
    for (size_t i = 0; (name = hub_small_file(files, i)); i++)
        if (is_listed(run, name))
            HUB_TRY(want(run, name, error));
    if (sharded)
        return hub_add_shards(run->snapshot, run->wanted, error);
    return files == HUB_WEIGHTS ? want(run, HUB_WEIGHTS_FILE, error) : SAKER_OK;
}

/* All but the weights are in the first part. */
static saker_status choose_gguf_files(update *run, saker_error *error) {
    const char *first;
    HUB_TRY(hub_gguf_choose(run->snapshot, run->listed, &first, error));
    if (run->options->files != HUB_WEIGHTS)
        return want(run, first, error);
    hub_path part;
    for (int number = 0; *(part = hub_gguf_part(first, number)).text; number++) {
        if (!is_listed(run, part.text))
            return hub_fail(error, SAKER_ERROR_IO, "%s lacks the part %s", run->snapshot->id,
                            part.text);
        HUB_TRY(want(run, part.text, error));
    }
    return SAKER_OK;
}

static saker_status run_update(update *run, saker_error *error) {
    hub_snapshot *snapshot = run->snapshot;
    /* Without `refresh`, a snapshot is completed and never replaced. */
    bool pinned = snapshot->commit[0] && !run->options->refresh;
    hub_path revision = hub_format("%s", pinned ? snapshot->commit : snapshot->revision);
    HUB_TRY(hub_remote_list(run->http, snapshot, revision.text, run->listed, error));
    HUB_TRY(snapshot->tag[0] ? choose_gguf_files(run, error) : choose_files(run, error));
    HUB_TRY(hub_download(run->http, snapshot, run->wanted, run->options, error));
    const char *name;
    for (size_t i = 0; (name = hub_small_file(HUB_WEIGHTS, i)); i++)
        if (!is_listed(run, name))
            HUB_TRY(hub_snapshot_mark_absent(snapshot, name, error));
    /* Last, so that an interrupted update leaves the old snapshot in use. */
    return pinned ? SAKER_OK : hub_snapshot_write_ref(snapshot, error);
}

static saker_status update_snapshot(hub_snapshot *snapshot, const hub_options *options,
                                    bool patient, saker_error *error) {
    update run = {NULL, snapshot, options, json_object_new_object(), json_object_new_object()};
    saker_status status = run.listed && run.wanted
                              ? hub_http_open(options, patient, &run.http, error)
                              : hub_fail_memory(error);
    if (status == SAKER_OK)
        status = run_update(&run, error);
    hub_http_close(run.http);
    json_object_put(run.listed);
    json_object_put(run.wanted);
    return status;
}

static bool is_offline(void) {
    const char *value = hub_setting("HF_HUB_OFFLINE");
    return value && (strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0 ||
                     strcasecmp(value, "yes") == 0 || strcasecmp(value, "on") == 0);
}

/* Some tools leave no record of the files that a repo lacks, so a snapshot that works may still
 * be missing one. The hub settles that once, but is not needed for it. */
static saker_status settle_doubt(hub_snapshot snapshot, const hub_options *options,
                                 saker_error *error) {
    const char *name = hub_doubtful_file(&snapshot, options->files);
    if (!name)
        return SAKER_OK;
    saker_error reason = {.message = "HF_HUB_OFFLINE is set"};
    if (!is_offline() && update_snapshot(&snapshot, options, false, &reason) == SAKER_OK)
        return SAKER_OK;
    if (reason.status == SAKER_ERROR_CANCELLED)
        return hub_fail(error, reason.status, "%s", reason.message);
    hub_notify(options, "using %s as cached, without %s, which the repo may have: %s", snapshot.id,
               name, reason.message);
    return SAKER_OK;
}

saker_status hub_fetch(const char *id, const hub_options *options, char **path,
                       saker_error *error) {
    *path = NULL;
    hub_snapshot snapshot;
    HUB_TRY(hub_snapshot_find(id, &snapshot, error));
    bool usable = hub_is_usable(&snapshot, options->files);
    if (is_offline() && !usable)
        return hub_fail(error, SAKER_ERROR_IO,
                        "%s is not in the cache %s, or not all of it, and HF_HUB_OFFLINE is set",
                        id, snapshot.root.text);
    if (is_offline() && options->refresh)
        hub_notify(options, "HF_HUB_OFFLINE is set, so %s stays as it is cached", id);
    else if (usable && !options->refresh)
        HUB_TRY(settle_doubt(snapshot, options, error));
    else
        HUB_TRY(update_snapshot(&snapshot, options, true, error));
    hub_path found = snapshot.tag[0] ? hub_tagged_file(&snapshot, options->files)
                                     : hub_snapshot_folder(&snapshot);
    if (!found.text[0])
        return hub_fail(error, SAKER_ERROR_IO, "%s has gone from the cache %s", id,
                        snapshot.root.text);
    *path = strdup(found.text);
    return *path ? SAKER_OK : hub_fail_memory(error);
}
