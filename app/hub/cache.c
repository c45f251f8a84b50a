#include "hub/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { MAX_ID_PART = 96 };

/* The length of the organization or name that `text` starts with; 0 if it starts with none. */
static size_t id_part(const char *text) {
    size_t size = strspn(text, NAME_CHARACTERS);
    if (size == 0 || size > MAX_ID_PART || strchr(".-", text[0]) || strchr(".-", text[size - 1]))
        return 0;
    return memmem(text, size, "--", 2) || memmem(text, size, "..", 2) ? 0 : size;
}

/* A revision such as refs/pr/1 becomes a path under refs/, and must stay there. */
static bool is_revision(const char *text) {
    size_t size = strlen(text);
    for (size_t i = 0; i < size; i++) {
        bool starts_part = i == 0 || text[i - 1] == '/';
        if ((unsigned char)text[i] <= ' ' || (starts_part && strchr("./", text[i])))
            return false;
    }
    return size > 0 && size <= HUB_MAX_NAME && text[size - 1] != '/';
}

/* The length of the ":tag" that `text` starts with; 0 if it starts with none. */
static size_t tag_length(const char *text) {
    size_t size = text[0] == ':' ? strspn(text + 1, NAME_CHARACTERS) : 0;
    return size > 0 && size <= HUB_MAX_TAG ? size + 1 : 0;
}

/* The length of `text` without its tag and revision; 0 if it is no id. The oldest repos have no
 * org. */
static size_t id_length(const char *text) {
    size_t size = id_part(text);
    if (size > 0 && text[size] == '/' && id_part(text + size + 1) > 0)
        size += 1 + id_part(text + size + 1);
    const char *rest = text + size + tag_length(text + size);
    return *rest == '\0' || (*rest == '@' && is_revision(rest + 1)) ? size : 0;
}

bool hub_is_repo_id(const char *name) {
    return memchr(name, '/', id_length(name)) != NULL;
}

saker_status hub_cache_root(hub_path *root, saker_error *error) {
    const char *name = "HF_HUB_CACHE";
    if (!hub_setting(name) && hub_setting("HUGGINGFACE_HUB_CACHE"))
        name = "HUGGINGFACE_HUB_CACHE";
    return hub_locate(name, "hub", root, error);
}

static hub_path ref_path(const hub_snapshot *snapshot) {
    return hub_format("%s/refs/%s", snapshot->repo.text, snapshot->revision);
}

saker_status hub_snapshot_find(const char *id, hub_snapshot *snapshot, saker_error *error) {
    size_t size = id_length(id);
    if (size == 0)
        return hub_fail(error, SAKER_ERROR_ARGUMENT,
                        "'%s' is not a repo id of the form org/name[:tag][@revision]", id);
    *snapshot = (hub_snapshot){0};
    memcpy(snapshot->id, id, size);
    size_t tag_size = tag_length(id + size);
    if (tag_size)
        memcpy(snapshot->tag, id + size + 1, tag_size - 1);
    size += tag_size;
    snprintf(snapshot->revision, sizeof snapshot->revision, "%s",
             id[size] ? id + size + 1 : "main");

    HUB_TRY(hub_cache_root(&snapshot->root, error));
    int first = (int)strcspn(snapshot->id, "/");
    const char *rest = snapshot->id + first;
    snapshot->repo = hub_format("%s/" HUB_REPO_PREFIX "%.*s%s%s", snapshot->root.text, first, id,
                                *rest ? "--" : "", *rest ? rest + 1 : "");

    char ref[HUB_MAX_NAME + 1];
    if (hub_is_hash(snapshot->revision, HUB_SHA1_DIGITS))
        memcpy(snapshot->commit, snapshot->revision, HUB_SHA1_DIGITS);
    else if (hub_read_text(ref_path(snapshot).text, ref, sizeof ref) &&
             hub_is_hash(ref, HUB_SHA1_DIGITS))
        memcpy(snapshot->commit, ref, HUB_SHA1_DIGITS);
    return SAKER_OK;
}

hub_path hub_snapshot_folder(const hub_snapshot *snapshot) {
    return hub_format("%s/snapshots/%s", snapshot->repo.text, snapshot->commit);
}

hub_path hub_snapshot_file(const hub_snapshot *snapshot, const char *name) {
    return hub_format("%s/%s", hub_snapshot_folder(snapshot).text, name);
}

saker_status hub_snapshot_write_ref(const hub_snapshot *snapshot, saker_error *error) {
    if (strcmp(snapshot->revision, snapshot->commit) == 0)
        return SAKER_OK;
    hub_path path = ref_path(snapshot);
    HUB_TRY(hub_make_parents(path, error));
    /* Outside refs/, where every file counts as a ref. */
    hub_path temporary = hub_format("%s/.ref-XXXXXX", snapshot->repo.text);
    int descriptor = mkstemp(temporary.text);
    if (descriptor < 0)
        return hub_fail_errno(error, "write", path.text);
    saker_status status = SAKER_OK;
    if (write(descriptor, snapshot->commit, HUB_SHA1_DIGITS) != HUB_SHA1_DIGITS ||
        fchmod(descriptor, 0644) != 0 || rename(temporary.text, path.text) != 0) {
        status = hub_fail_errno(error, "write", path.text);
        unlink(temporary.text);
    }
    close(descriptor);
    return status;
}

static hub_path absence_path(const hub_snapshot *snapshot, const char *name) {
    return hub_format("%s/.no_exist/%s/%s", snapshot->repo.text, snapshot->commit, name);
}

saker_status hub_snapshot_mark_absent(const hub_snapshot *snapshot, const char *name,
                                      saker_error *error) {
    hub_path path = absence_path(snapshot, name);
    HUB_TRY(hub_make_parents(path, error));
    int descriptor = open(path.text, O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return hub_fail_errno(error, "create", path.text);
    close(descriptor);
    return SAKER_OK;
}

bool hub_snapshot_is_absent(const hub_snapshot *snapshot, const char *name) {
    if (hub_file_size(absence_path(snapshot, name).text) >= 0)
        return true;
    /* snapshot_download leaves no marks, but keeps a list of the commit's files. */
    json_object *tree = json_object_from_file(
        hub_format("%s/trees/%s.json", snapshot->repo.text, snapshot->commit).text);
    json_object *files = hub_member(tree, "files", json_type_object);
    bool absent = json_object_get_int(hub_member(tree, "format_version", json_type_int)) == 1 &&
                  files && !hub_member(files, name, json_type_object);
    json_object_put(tree);
    return absent;
}

/* Leaves `*descriptor` at -1 if another process holds the lock. */
static saker_status try_lock(const char *path, int *descriptor, saker_error *error) {
    *descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (*descriptor < 0)
        return hub_fail_errno(error, "create", path);
    /* Where a file system has no locks, the worst is that a file is downloaded twice. */
    bool busy = flock(*descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    /* Some versions of Python's filelock delete the file as they let go. */
    struct stat file;
    if (busy || (fstat(*descriptor, &file) == 0 && file.st_nlink == 0)) {
        close(*descriptor);
        *descriptor = -1;
    }
    return SAKER_OK;
}

saker_status hub_lock_blob(const hub_snapshot *snapshot, const char *hash,
                           const hub_options *options, int *descriptor, saker_error *error) {
    hub_path path = hub_format("%s/.locks%s/%s.lock", snapshot->root.text,
                               strrchr(snapshot->repo.text, '/'), hash);
    HUB_TRY(hub_make_parents(path, error));
    HUB_TRY(try_lock(path.text, descriptor, error));
    if (*descriptor < 0)
        hub_notify(options, "waiting for another process that is downloading %s", snapshot->id);
    while (*descriptor < 0) {
        HUB_TRY(hub_wait(options, 0.1, error));
        HUB_TRY(try_lock(path.text, descriptor, error));
    }
    return SAKER_OK;
}

saker_status hub_make_parents(hub_path path, saker_error *error) {
    for (char *slash = strchr(path.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(path.text, F_OK) != 0 && mkdir(path.text, 0777) != 0 && errno != EEXIST)
            return hub_fail_errno(error, "create", path.text);
        *slash = '/';
    }
    return SAKER_OK;
}

int64_t hub_file_size(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) ? file.st_size : -1;
}
