/* The layout of the Hugging Face cache. Every name is checked before it becomes part of a path. */
#ifndef HUB_CACHE_H
#define HUB_CACHE_H

#include "hub/common.h"

#define HUB_REPO_PREFIX "models--"

/* One revision of a repo, and where the cache keeps it. */
typedef struct hub_snapshot {
    char id[HUB_MAX_NAME + 1];        /* org/name */
    char tag[HUB_MAX_TAG + 1];        /* empty unless a GGUF file is wanted */
    char revision[HUB_MAX_NAME + 1];  /* a branch, a tag or a commit */
    char commit[HUB_SHA1_DIGITS + 1]; /* empty while unknown */
    hub_path root;                    /* the cache */
    hub_path repo;                    /* the repo's folder in it */
} hub_snapshot;

saker_status hub_cache_root(hub_path *root, saker_error *error);

/* Parses org/name[:tag][@revision], and looks up the commit in the cache. */
saker_status hub_snapshot_find(const char *id, hub_snapshot *snapshot, saker_error *error);

hub_path hub_snapshot_folder(const hub_snapshot *snapshot);
hub_path hub_snapshot_file(const hub_snapshot *snapshot, const char *name);

/* Records that the revision is this commit. */
saker_status hub_snapshot_write_ref(const hub_snapshot *snapshot, saker_error *error);

/* Records, and tells, that the repo has no such file at this commit. */
saker_status hub_snapshot_mark_absent(const hub_snapshot *snapshot, const char *name,
                                      saker_error *error);
bool hub_snapshot_is_absent(const hub_snapshot *snapshot, const char *name);

/* Waits for the lock that huggingface_hub takes to write a blob. Close `*descriptor` to let go. */
saker_status hub_lock_blob(const hub_snapshot *snapshot, const char *hash,
                           const hub_options *options, int *descriptor, saker_error *error);

/* Creates the folders above the last slash of `path`. */
saker_status hub_make_parents(hub_path path, saker_error *error);

/* The size of the regular file that `path` leads to, or -1. */
int64_t hub_file_size(const char *path);

#endif
