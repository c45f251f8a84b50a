/* Listing and removing cached repos. */
#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hub/files.h"
#include "hub/gguf.h"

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

/* What the snapshots of one repo hold, or held. */
typedef struct survey {
    json_object *gguf_names; /* a set, as keys; NULL if memory ran out */
    bool found;
    uint64_t bytes;
} survey;

typedef saker_status snapshot_visitor(const hub_snapshot *snapshot, survey *result,
                                      saker_error *error);

static saker_status visit_snapshots(hub_snapshot snapshot, snapshot_visitor *visit, survey *result,
                                    saker_error *error) {
    if (!result->gguf_names)
        return hub_fail_memory(error);
    DIR *commits = opendir(hub_format("%s/snapshots", snapshot.repo.text).text);
    if (!commits)
        return SAKER_OK;
    saker_status status = SAKER_OK;
    for (const struct dirent *entry; status == SAKER_OK && (entry = readdir(commits));)
        if (hub_is_hash(entry->d_name, HUB_SHA1_DIGITS)) {
            memcpy(snapshot.commit, entry->d_name, HUB_SHA1_DIGITS);
            status = visit(&snapshot, result, error);
        }
    closedir(commits);
    return status;
}

static saker_status find_weights(const hub_snapshot *snapshot, survey *result, saker_error *error) {
    result->found = result->found || hub_has_weights(snapshot);
    return hub_gguf_add_cached(snapshot, true, result->gguf_names, error);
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
    survey weights = {.gguf_names = json_object_new_object()};
    saker_status status = visit_snapshots(snapshot, find_weights, &weights, error);
    hub_path tags = status == SAKER_OK ? hub_gguf_tags(weights.gguf_names) : (hub_path){""};
    json_object_put(weights.gguf_names);
    HUB_TRY(status);
    hub_repo repo = {snapshot.id, snapshot.repo.text, 0, weights.found || *tags.text, tags.text};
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

/* Deletes a snapshot's file, and the blob of this repo that it links to. A blob that an earlier
 * snapshot shared is gone already. */
static saker_status remove_file(const hub_snapshot *snapshot, const char *name, uint64_t *bytes,
                                saker_error *error) {
    hub_path link = hub_snapshot_file(snapshot, name), target = {""};
    bool is_link = readlink(link.text, target.text, sizeof target.text - 1) > 0;
    const char *hash = is_link ? strrchr(target.text, '/') : NULL;
    hub_path paths[] = {link, hub_format("%s/blobs%s", snapshot->repo.text, hash ? hash : "")};
    for (size_t i = 0; i < (hash ? 2 : 1); i++) {
        struct stat file;
        if (lstat(paths[i].text, &file) != 0 || S_ISDIR(file.st_mode))
            continue;
        if (unlink(paths[i].text) != 0)
            return hub_fail_errno(error, "delete", paths[i].text);
        *bytes += S_ISREG(file.st_mode) ? file.st_size : 0;
    }
    return SAKER_OK;
}

static saker_status find_ggufs(const hub_snapshot *snapshot, survey *result, saker_error *error) {
    return hub_gguf_add_cached(snapshot, false, result->gguf_names, error);
}

static saker_status remove_tagged(const hub_snapshot *snapshot, survey *result,
                                  saker_error *error) {
    json_object_object_foreach(result->gguf_names, name, unused) {
        (void)unused;
        if (hub_gguf_has_tag(name, snapshot->tag)) {
            result->found = true;
            HUB_TRY(remove_file(snapshot, name, &result->bytes, error));
        }
    }
    return SAKER_OK;
}

/* All names are found first, since links stop counting as files once their blob is deleted. */
static saker_status remove_ggufs(const hub_snapshot *snapshot, bool *found, uint64_t *bytes,
                                 saker_error *error) {
    survey files = {.gguf_names = json_object_new_object()};
    saker_status status = visit_snapshots(*snapshot, find_ggufs, &files, error);
    if (status == SAKER_OK)
        status = visit_snapshots(*snapshot, remove_tagged, &files, error);
    json_object_put(files.gguf_names);
    *found = files.found;
    *bytes = files.bytes;
    return status;
}

saker_status hub_remove(const char *id, bool *found, uint64_t *bytes, saker_error *error) {
    *found = false;
    *bytes = 0;
    hub_snapshot snapshot;
    HUB_TRY(hub_snapshot_find(id, &snapshot, error));
    if (strchr(id, '@'))
        return hub_fail(error, SAKER_ERROR_ARGUMENT,
                        "all revisions of a repo are removed together: name it as %s", snapshot.id);
    if (snapshot.tag[0])
        return remove_ggufs(&snapshot, found, bytes, error);
    struct stat folder;
    *found = lstat(snapshot.repo.text, &folder) == 0;
    return *found ? walk(snapshot.repo, DELETE, bytes, error) : SAKER_OK;
}
