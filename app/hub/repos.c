/* Listing and removing cached repos. */
#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "hub/files.h"

typedef enum walk_action { MEASURE, DELETE } walk_action;

static saker_status visit_entry(const FTSENT *entry, walk_action action, uint64_t *bytes,
                                saker_error *error) {
    if (entry->fts_info == FTS_D)
        return SAKER_OK;
    if (entry->fts_info == FTS_F)
        *bytes += entry->fts_statp->st_size;
    if (action == DELETE && remove(entry->fts_path) != 0 && errno != ENOENT)
        return hub_fail_errno(error, "delete", entry->fts_path);
    /* huggingface_hub may keep a blob in a store that repos share, and link to it. */
    if (action == MEASURE && entry->fts_info == FTS_SL &&
        strcmp(entry->fts_parent->fts_name, "blobs") == 0 && hub_file_size(entry->fts_path) > 0)
        *bytes += hub_file_size(entry->fts_path);
    return SAKER_OK;
}

/* Sums the sizes of the files under `folder`. Deleting follows no link. */
static saker_status walk(hub_path folder, walk_action action, uint64_t *bytes, saker_error *error) {
    *bytes = 0;
    int flags = FTS_PHYSICAL | FTS_NOCHDIR | (action == MEASURE ? FTS_COMFOLLOW : 0);
    FTS *tree = fts_open((char *[]){folder.text, NULL}, flags, NULL);
    if (!tree)
        return hub_fail_errno(error, "read", folder.text);
    saker_status status = SAKER_OK;
    for (const FTSENT *entry; status == SAKER_OK && (entry = fts_read(tree));)
        status = visit_entry(entry, action, bytes, error);
    fts_close(tree);
    return status;
}

static bool any_snapshot_has_weights(hub_snapshot *snapshot) {
    DIR *commits = opendir(hub_format("%s/snapshots", snapshot->repo.text).text);
    if (!commits)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(commits));)
        if (hub_is_hash(entry->d_name, HUB_SHA1_DIGITS)) {
            memcpy(snapshot->commit, entry->d_name, HUB_SHA1_DIGITS);
            found = hub_has_weights(snapshot);
        }
    closedir(commits);
    return found;
}

static hub_path id_of_folder(const char *folder) {
    const char *name = folder + strlen(HUB_REPO_PREFIX), *separator = strstr(name, "--");
    return separator ? hub_format("%.*s/%s", (int)(separator - name), name, separator + 2)
                     : hub_format("%s", name);
}

static int is_model_folder(const struct dirent *entry) {
    return strncmp(entry->d_name, HUB_REPO_PREFIX, strlen(HUB_REPO_PREFIX)) == 0;
}

static int by_id(const struct dirent **a, const struct dirent **b) {
    return strcmp(id_of_folder((*a)->d_name).text, id_of_folder((*b)->d_name).text);
}

static saker_status visit_repo(const char *folder, void (*visit)(void *, const hub_repo *),
                               void *user, saker_error *error) {
    hub_snapshot snapshot;
    if (hub_snapshot_find(id_of_folder(folder).text, &snapshot, NULL) != SAKER_OK)
        return SAKER_OK; /* no repo has such a name */
    hub_repo repo = {snapshot.id, snapshot.repo.text, 0, any_snapshot_has_weights(&snapshot)};
    HUB_TRY(walk(snapshot.repo, MEASURE, &repo.bytes, error));
    visit(user, &repo);
    return SAKER_OK;
}

saker_status hub_list(void (*visit)(void *user, const hub_repo *repo), void *user,
                      saker_error *error) {
    hub_path root;
    HUB_TRY(hub_cache_root(&root, error));
    struct dirent **folders;
    int count = scandir(root.text, &folders, is_model_folder, by_id);
    if (count < 0)
        return errno == ENOENT ? SAKER_OK : hub_fail_errno(error, "read", root.text);
    saker_status status = SAKER_OK;
    for (int i = 0; i < count; i++) {
        if (status == SAKER_OK)
            status = visit_repo(folders[i]->d_name, visit, user, error);
        free(folders[i]);
    }
    free(folders);
    return status;
}

saker_status hub_remove(const char *id, uint64_t *bytes, saker_error *error) {
    *bytes = 0;
    hub_snapshot snapshot;
    HUB_TRY(hub_snapshot_find(id, &snapshot, error));
    if (strchr(id, '@'))
        return hub_fail(error, SAKER_ERROR_ARGUMENT,
                        "all revisions of a repo are removed together: name it as %s", snapshot.id);
    struct stat folder;
    if (lstat(snapshot.repo.text, &folder) != 0)
        return hub_fail(error, SAKER_ERROR_IO, "%s is not in the cache %s", id, snapshot.root.text);
    return walk(snapshot.repo, DELETE, bytes, error);
}
