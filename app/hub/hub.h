/* Models by repo id, kept in the Hugging Face cache that the Python tools use too.
 * docs/hub.md describes the layout and the environment variables. */
#ifndef HUB_HUB_H
#define HUB_HUB_H

#include "saker/saker.h"

/* Whether `name` has the form org/name[:tag][@revision]. A tag chooses a GGUF file. */
bool hub_is_repo_id(const char *name);

enum { HUB_MAX_TAG = 255 };

/* The type that a GGUF file's name tells, such as Q4_K_M, or else its stem: the name without
 * folders, part number and extension. Empty for a file that is no GGUF model. */
void hub_gguf_tag(const char *name, char tag[HUB_MAX_TAG + 1]);

/* Whether `tag` is that, or the stem, in either case. */
bool hub_gguf_has_tag(const char *name, const char *tag);

/* Each of the first three includes those before it. */
typedef enum hub_files {
    HUB_CONFIG,    /* config.json and generation_config.json */
    HUB_TOKENIZER, /* the tokenizer and its chat template */
    HUB_WEIGHTS,   /* model.safetensors, or an index and its shards */
    HUB_ADAPTER,   /* a LoRA adapter's config and weights */
} hub_files;

typedef struct hub_options {
    hub_files files;
    bool refresh; /* ask the hub for the revision's latest commit, even if one is cached */

    /* All are optional, and called on the calling thread. Progress counts the bytes of all the
     * files being downloaded, and is not reported if there are none. */
    void (*on_progress)(void *user, const char *file, uint64_t done, uint64_t total);
    void (*on_notice)(void *user, const char *message); /* a retry, or a wait for a process */
    saker_cancel_fn *cancel;
    void *user;
} hub_options;

/* Gives the folder of a snapshot that holds the wanted files, downloading those that it lacks;
 * with a tag, the GGUF file in it. A complete snapshot needs no network. Release `*path` with
 * free. */
saker_status hub_fetch(const char *id, const hub_options *options, char **path, saker_error *error);

typedef struct hub_repo {
    const char *id;   /* org/name */
    const char *path; /* the repo's folder in the cache, which holds its snapshots */
    uint64_t bytes;   /* on disk, of all revisions and partial downloads */
    bool has_weights; /* some snapshot holds a config and all of its safetensors files, or a tag */
    const char *tags; /* of its whole GGUF models, with ", " between them */
} hub_repo;

/* Calls `visit` for each cached model repo, sorted by id. The repo is valid during that call. */
saker_status hub_list(void (*visit)(void *user, const hub_repo *repo), void *user,
                      saker_error *error);

/* Deletes all revisions of org/name from the cache, or with a tag only those GGUF files, and gives
 * the bytes freed. Sets `*found` if there was anything to delete. `id` must name no revision. */
saker_status hub_remove(const char *id, bool *found, uint64_t *bytes, saker_error *error);

#endif
