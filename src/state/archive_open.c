/* Taking an archive's folder, and putting in order what an earlier process left there. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_writer.h"
#include "base/folder.h"
#include "state/archive.h"

enum {
    NAME_DIGITS = 16,
    NAME_ROOM = 64, /* for the names below the user's folder */
};

static bool push(sk_file_list *list, sk_file_ref file) {
    if (!SK_RESERVE(list->items, list->capacity, list->count + 1))
        return false;
    list->items[list->count++] = file;
    return true;
}

static int compare_serials(const void *a, const void *b) {
    uint64_t left = ((const sk_file_ref *)a)->serial, right = ((const sk_file_ref *)b)->serial;
    return (left > right) - (left < right);
}

static void sort(sk_file_list *list) {
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_serials);
}

static bool contains(const sk_file_list *sorted, sk_file_ref file) {
    return sorted->count &&
           bsearch(&file, sorted->items, sorted->count, sizeof file, compare_serials);
}

saker_status sk_archive_list(const char *folder, const char *suffix, sk_file_list *names,
                             saker_error *error) {
    DIR *listing = opendir(folder);
    if (!listing)
        return sk_fail_file(error, folder, "list the folder");
    bool fits = true;
    for (struct dirent *entry; fits && (errno = 0, entry = readdir(listing));)
        if (strspn(entry->d_name, "0123456789abcdef") == NAME_DIGITS &&
            strcmp(entry->d_name + NAME_DIGITS, suffix) == 0)
            fits = push(names, (sk_file_ref){.serial = strtoull(entry->d_name, NULL, 16)});
    /* A list that is cut short would make sound pages look unnamed. */
    saker_status status = !fits   ? sk_fail_memory(error)
                          : errno ? sk_fail_file(error, folder, "list the folder")
                                  : SAKER_OK;
    closedir(listing);
    sort(names);
    return status;
}

void sk_archive_report(const sk_archive *archive, const saker_error *reason, const char *outcome) {
    if (archive->options.on_unusable)
        archive->options.on_unusable(archive->options.user, reason, outcome);
}

static saker_status read_record(const sk_archive *archive, const char *path, sk_record **record,
                                saker_error *error) {
    sk_state_file file;
    saker_status status =
        sk_state_file_read(path, SK_STATE_RECORD, archive->options.key, &file, error);
    if (status == SAKER_OK)
        status = sk_error_context(sk_record_decode(file.payload, record, error), error,
                                  "%s is damaged", path);
    if (status == SAKER_OK)
        (*record)->file.bytes = file.mapping.size;
    sk_file_unmap(&file.mapping);
    return status;
}

/* Sets `*unread` if the record stays on the disk, and may be sound. */
static saker_status adopt_record(sk_archive *archive, uint64_t serial, bool *unread,
                                 saker_error *error) {
    sk_path path = sk_archive_path(archive->folder, SK_STATE_RECORD, serial);
    sk_record *record = NULL;
    saker_error reason;
    saker_status status = sk_prefix_reserve(&archive->records)
                              ? read_record(archive, path.text, &record, &reason)
                              : SAKER_ERROR_MEMORY;
    if (status == SAKER_ERROR_MEMORY)
        return sk_fail_memory(error);
    if (status != SAKER_OK) {
        bool removed = status == SAKER_ERROR_FORMAT && unlink(path.text) == 0;
        *unread |= !removed;
        sk_archive_report(archive, &reason, removed ? "it is removed" : "it is left alone");
        return SAKER_OK;
    }
    record->file.serial = serial;
    archive->used_bytes += record->file.bytes;
    sk_record *needless = sk_prefix_add(&archive->records, sk_record_prefix(record), record);
    if (needless) { /* a kill came between writing a record and removing the one that it extends */
        path = sk_archive_path(archive->folder, SK_STATE_RECORD, needless->file.serial);
        unlink(path.text);
        archive->used_bytes -= needless->file.bytes;
        free(needless);
    }
    return SAKER_OK;
}

static saker_status list_named_pages(const sk_archive *archive, sk_file_list *named,
                                     saker_error *error) {
    for (size_t i = 0; i < archive->records.count; i++) {
        const sk_record *record = archive->records.leaves[i].value;
        for (size_t page = 0; page < sk_page_count(record->length); page++)
            if (!push(named, record->pages[page]))
                return sk_fail_memory(error);
    }
    sort(named);
    return SAKER_OK;
}

static void count_pages(sk_archive *archive, const sk_file_list *named) {
    for (size_t i = 0; i < named->count; i++)
        if (i == 0 || named->items[i].serial != named->items[i - 1].serial)
            archive->used_bytes += named->items[i].bytes;
}

static void remove_unnamed_pages(const sk_archive *archive, const sk_file_list *present,
                                 const sk_file_list *named) {
    for (size_t i = 0; i < present->count; i++) {
        if (contains(named, present->items[i]))
            continue;
        sk_path path = sk_archive_path(archive->folder, SK_STATE_PAGE, present->items[i].serial);
        unlink(path.text);
    }
}

static uint64_t greatest(const sk_file_list *sorted, uint64_t other) {
    return sorted->count ? SK_MAX(sorted->items[sorted->count - 1].serial, other) : other;
}

static saker_status adopt_files(sk_archive *archive, saker_error *error) {
    sk_file_list records = {0}, pages = {0}, named = {0};
    saker_status status =
        sk_archive_list(archive->folder, sk_state_suffix(SK_STATE_RECORD), &records, error);
    if (status == SAKER_OK)
        status = sk_archive_list(archive->folder, sk_state_suffix(SK_STATE_PAGE), &pages, error);
    bool unread = false;
    for (size_t i = 0; status == SAKER_OK && i < records.count; i++)
        status = adopt_record(archive, records.items[i].serial, &unread, error);
    if (status == SAKER_OK)
        status = list_named_pages(archive, &named, error);
    count_pages(archive, &named);
    if (status == SAKER_OK && !unread)
        remove_unnamed_pages(archive, &pages, &named);
    archive->last_serial = greatest(&records, greatest(&pages, greatest(&named, 0)));
    free(records.items);
    free(pages.items);
    free(named.items);
    return status;
}

static saker_status make_private_folder(const char *path, saker_error *error) {
    if (access(path, F_OK) == 0)
        return SAKER_OK;
    if (errno != ENOENT && errno != ENOTDIR)
        return sk_fail_file(error, path, "open");
    SK_TRY(sk_file_make_folders(path, error));
    (void)chmod(path, S_IRWXU); /* some file systems keep no modes */
    return SAKER_OK;
}

static sk_path lock_path(const sk_archive *archive) {
    sk_path path;
    snprintf(path.text, sizeof path.text, "%s/lock", archive->folder);
    return path;
}

static saker_status take_folder(sk_archive *archive, const char *path, saker_error *error) {
    if (!path || !*path || strlen(path) >= PATH_MAX - NAME_ROOM)
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "a folder for state needs 1 to %d bytes of path", PATH_MAX - NAME_ROOM - 1);
    archive->options.path = strdup(path);
    if (!archive->options.path)
        return sk_fail_memory(error);
    sk_buffer folder = {0};
    sk_buffer_printf(&folder, "%s/%016" PRIx64, path, archive->options.key);
    archive->folder = folder.data;
    SK_TRY(sk_buffer_status(&folder, error));
    SK_TRY(make_private_folder(path, error));
    SK_TRY(make_private_folder(archive->folder, error));
    sk_path lock = lock_path(archive);
    SK_TRY(sk_file_try_lock(lock.text, &archive->lock, error));
    if (archive->lock < 0)
        return sk_fail(error, SAKER_ERROR_IO, "%s is in use by another process with this model",
                       path);
    (void)fchmod(archive->lock, S_IRUSR | S_IWUSR);
    sk_file_sweep_partial(archive->folder);
    return SAKER_OK;
}

saker_status sk_archive_open_alone(const sk_archive_options *options, sk_archive **opened,
                                   saker_error *error) {
    *opened = NULL;
    sk_archive *archive = malloc(sizeof *archive);
    if (!archive)
        return sk_fail_memory(error);
    *archive = (sk_archive){.options = *options, .lock = -1};
    archive->options.path = NULL;
    saker_status status = take_folder(archive, options->path, error);
    if (status == SAKER_OK)
        status = adopt_files(archive, error);
    if (status == SAKER_OK)
        *opened = archive;
    else
        sk_archive_close(archive);
    return status;
}

saker_status sk_archive_open(const sk_archive_options *options, sk_archive **opened,
                             saker_error *error) {
    SK_TRY(sk_archive_open_alone(options, opened, error));
    saker_status status = sk_neighbours_find(*opened, error);
    if (status == SAKER_OK) {
        sk_archive_make_room(*opened, 0);
    } else {
        sk_archive_close(*opened);
        *opened = NULL;
    }
    return status;
}

void sk_archive_close(sk_archive *archive) {
    if (!archive)
        return;
    if (archive->draft)
        sk_archive_commit(archive, 0, NULL);
    if (archive->lock >= 0) {
        sk_path lock = lock_path(archive);
        sk_file_unlock(lock.text, archive->lock);
        rmdir(archive->folder); /* if it is empty */
    }
    for (size_t i = 0; i < archive->records.count; i++)
        free(archive->records.leaves[i].value);
    free(archive->records.leaves);
    free(archive->neighbours);
    free(archive->folder);
    free((char *)archive->options.path);
    free(archive);
}
