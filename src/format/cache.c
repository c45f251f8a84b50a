/* A kept file is named <slot>-<key>.saker, where the slot is a hash of its source and variant.
 * Whoever makes one holds the lock <slot>.saker-lock; readers take no lock. */
#include "format/cache.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "saker/model.h"

#include "base/affix.h"
#include "base/folder.h"
#include "base/hash.h"
#include "format/reader.h"

#define KEPT_SUFFIX ".saker"
#define LOCK_SUFFIX ".saker-lock"

enum { HASH_DIGITS = 16, POLL_NANOSECONDS = 20 * 1000 * 1000 };

typedef struct cache_slot {
    char name[HASH_DIGITS + 1];
    sk_buffer folder, path, lock_path;
} cache_slot;

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

saker_status sk_cache_folder(sk_buffer *folder, saker_error *error) {
    const char *own = setting("SAKER_CACHE"), *shared = setting("XDG_CACHE_HOME");
    const char *home = setting("HOME");
    if (own)
        sk_buffer_append_text(folder, own);
    else if (shared)
        sk_buffer_printf(folder, "%s/saker", shared);
    else if (home)
        sk_buffer_printf(folder, "%s/.cache/saker", home);
    else
        return sk_fail(error, SAKER_ERROR_IO, "there is no cache folder; set SAKER_CACHE or HOME");
    return sk_buffer_status(folder, error);
}

/* The folder may hold the user's own packed files too, which we neither list nor remove. */
static int is_kept_file(const struct dirent *entry) {
    const char *name = entry->d_name, *digits = "0123456789abcdef";
    return strspn(name, digits) == HASH_DIGITS && name[HASH_DIGITS] == '-' &&
           strspn(name + HASH_DIGITS + 1, digits) == HASH_DIGITS &&
           strcmp(name + 2 * HASH_DIGITS + 1, KEPT_SUFFIX) == 0;
}

static saker_status find_slot(const sk_cache_request *request, cache_slot *slot,
                              saker_error *error) {
    SK_TRY(sk_cache_folder(&slot->folder, error));
    uint64_t hash = sk_hash(sk_hash(0, request->source, strlen(request->source)), request->variant,
                            strlen(request->variant));
    snprintf(slot->name, sizeof slot->name, "%016" PRIx64, hash);
    sk_buffer_printf(&slot->path, "%s/%s-%016" PRIx64 KEPT_SUFFIX, slot->folder.data, slot->name,
                     request->key);
    sk_buffer_printf(&slot->lock_path, "%s/%s" LOCK_SUFFIX, slot->folder.data, slot->name);
    SK_TRY(sk_buffer_status(&slot->path, error));
    return sk_buffer_status(&slot->lock_path, error);
}

/* A process that has one of the files mapped goes on using it. */
static void empty_slot(const cache_slot *slot) {
    DIR *listing = opendir(slot->folder.data);
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));)
        if (is_kept_file(entry) && sk_starts_with(entry->d_name, slot->name))
            unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

static saker_status make_file(const sk_cache_request *request, const cache_slot *slot,
                              saker_error *error) {
    empty_slot(slot); /* first, so that the disk need not hold both the old file and the new */
    sk_file_sweep(slot->folder.data, LOCK_SUFFIX);
    sk_packed_writer *writer;
    SK_TRY(sk_packed_create(slot->path.data, request->source, request->variant, &writer, error));
    saker_status status = request->fill(request->context, writer, error);
    if (status == SAKER_OK)
        status = sk_packed_commit(writer, error);
    sk_packed_close(writer);
    return status;
}

/* Succeeds with a NULL checkpoint if the file is missing or damaged. */
static saker_status open_kept(const sk_cache_request *request, const cache_slot *slot,
                              sk_checkpoint **checkpoint, saker_error *error) {
    saker_status status = sk_checkpoint_open(slot->path.data, request->parts, checkpoint, NULL);
    return status == SAKER_ERROR_MEMORY ? sk_fail_memory(error) : SAKER_OK;
}

static saker_status open_or_make(const sk_cache_request *request, const cache_slot *slot,
                                 sk_checkpoint **checkpoint, saker_error *error) {
    SK_TRY(open_kept(request, slot, checkpoint, error));
    if (*checkpoint)
        return SAKER_OK;
    SK_TRY(make_file(request, slot, error));
    return sk_checkpoint_open(slot->path.data, request->parts, checkpoint, error);
}

static saker_status wait_for_lock(const sk_cache_request *request, const cache_slot *slot,
                                  int *lock, saker_error *error) {
    SK_TRY(sk_file_make_folders(slot->folder.data, error));
    for (;;) {
        SK_TRY(sk_file_try_lock(slot->lock_path.data, lock, error));
        if (*lock >= 0)
            return SAKER_OK;
        if (request->on_wait && request->on_wait(request->context))
            return sk_fail(error, SAKER_ERROR_CANCELLED, "cancelled");
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
    }
}

static saker_status get_from_slot(const sk_cache_request *request, const cache_slot *slot,
                                  sk_checkpoint **checkpoint, saker_error *error) {
    SK_TRY(open_kept(request, slot, checkpoint, error));
    if (*checkpoint)
        return SAKER_OK;
    int lock;
    saker_status status = wait_for_lock(request, slot, &lock, error);
    if (status == SAKER_ERROR_IO)
        sk_error_context(status, error, "the cache folder is not writable (SAKER_CACHE moves it)");
    SK_TRY(status);
    status = open_or_make(request, slot, checkpoint, error);
    sk_file_unlock(slot->lock_path.data, lock);
    return status;
}

typedef saker_status slot_action(const sk_cache_request *request, const cache_slot *slot,
                                 sk_checkpoint **checkpoint, saker_error *error);

static saker_status with_slot(slot_action *act, const sk_cache_request *request,
                              sk_checkpoint **checkpoint, saker_error *error) {
    *checkpoint = NULL;
    cache_slot slot = {0};
    saker_status status = find_slot(request, &slot, error);
    if (status == SAKER_OK)
        status = act(request, &slot, checkpoint, error);
    sk_buffer_free(&slot.folder);
    sk_buffer_free(&slot.path);
    sk_buffer_free(&slot.lock_path);
    return status;
}

saker_status sk_cache_get(const sk_cache_request *request, sk_checkpoint **checkpoint,
                          saker_error *error) {
    return with_slot(get_from_slot, request, checkpoint, error);
}

/* Without a cache folder there is nothing to find. */
saker_status sk_cache_find(const sk_cache_request *request, sk_checkpoint **checkpoint,
                           saker_error *error) {
    saker_status status = with_slot(open_kept, request, checkpoint, error);
    return status == SAKER_ERROR_IO ? SAKER_OK : status;
}

typedef void entry_visitor(void *user, const saker_cache_entry *entry);

/* A damaged file is listed too, so that it can be removed. */
static saker_status visit_file(const char *path, entry_visitor *visit, void *user,
                               saker_error *error) {
    struct stat info;
    if (stat(path, &info) != 0)
        return SAKER_OK; /* removed since the folder was read */
    sk_checkpoint *kept;
    if (sk_checkpoint_open(path, SK_ATTACHMENTS_ONLY, &kept, NULL) == SAKER_ERROR_MEMORY)
        return sk_fail_memory(error);
    bool sound = kept && sk_checkpoint_is_packed(kept);
    saker_cache_entry entry = {.path = path,
                               .source = sound ? kept->source : "",
                               .variant = sound ? kept->variant : "damaged",
                               .bytes = (uint64_t)info.st_size};
    visit(user, &entry);
    sk_checkpoint_close(kept);
    return SAKER_OK;
}

static saker_status visit_folder(const char *folder, entry_visitor *visit, void *user,
                                 saker_error *error) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_kept_file, alphasort);
    if (count < 0)
        return errno == ENOENT ? SAKER_OK : sk_fail_file(error, folder, "open");
    saker_status status = SAKER_OK;
    for (int i = 0; i < count; i++) {
        sk_buffer path = {0};
        sk_buffer_printf(&path, "%s/%s", folder, entries[i]->d_name);
        if (status == SAKER_OK)
            status =
                path.failed ? sk_fail_memory(error) : visit_file(path.data, visit, user, error);
        sk_buffer_free(&path);
        free(entries[i]);
    }
    free(entries);
    return status;
}

saker_status saker_cache_list(entry_visitor *visit, void *user, saker_error *error) {
    if (!visit)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "saker_cache_list needs a function to call");
    sk_buffer folder = {0};
    saker_status status = sk_cache_folder(&folder, error);
    if (status == SAKER_OK)
        status = visit_folder(folder.data, visit, user, error);
    sk_buffer_free(&folder);
    return status;
}
