/* The archives of other models, settings and releases, which share a folder and its budget. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "state/archive.h"

/* Opening a neighbour reads all of its records, so it gives up this share of the budget at once. */
enum { LEAST_SHARE = 16 };

/* Takes no lock, which would turn away a process that starts meanwhile. What cannot be listed is
 * no archive of ours. */
static saker_status measure(const char *folder, sk_state_kind kind, sk_neighbour *neighbour,
                            saker_error *error) {
    sk_file_list files = {0};
    saker_status status = sk_archive_list(folder, sk_state_suffix(kind), &files, NULL);
    for (size_t i = 0; i < files.count; i++) {
        sk_path path = sk_archive_path(folder, kind, files.items[i].serial);
        struct stat info;
        if (stat(path.text, &info) != 0)
            continue;
        neighbour->bytes += (uint64_t)info.st_size;
        neighbour->last_write = SK_MAX(neighbour->last_write, (int64_t)info.st_mtime);
    }
    free(files.items);
    return status == SAKER_ERROR_MEMORY ? sk_fail_memory(error) : SAKER_OK;
}

static saker_status add(sk_archive *archive, uint64_t key, saker_error *error) {
    sk_path folder;
    snprintf(folder.text, sizeof folder.text, "%s/%016" PRIx64, archive->options.path, key);
    sk_neighbour found = {.key = key};
    SK_TRY(measure(folder.text, SK_STATE_RECORD, &found, error));
    SK_TRY(measure(folder.text, SK_STATE_PAGE, &found, error));
    if (found.bytes == 0)
        return SAKER_OK;
    if (!SK_RESERVE(archive->neighbours, archive->neighbour_capacity, archive->neighbour_count + 1))
        return sk_fail_memory(error);
    size_t place = archive->neighbour_count++;
    for (; place > 0 && archive->neighbours[place - 1].last_write < found.last_write; place--)
        archive->neighbours[place] = archive->neighbours[place - 1];
    archive->neighbours[place] = found;
    archive->used_bytes += found.bytes;

    saker_error reason;
    sk_error_set(&reason, SAKER_ERROR_UNSUPPORTED,
                 "%s was saved with another model, other settings or another version of Saker",
                 folder.text);
    sk_archive_report(archive, &reason, "it is the first to go when room is needed");
    return SAKER_OK;
}

saker_status sk_neighbours_find(sk_archive *archive, saker_error *error) {
    sk_file_list keys = {0};
    saker_status status = sk_archive_list(archive->options.path, "", &keys, error);
    for (size_t i = 0; status == SAKER_OK && i < keys.count; i++)
        if (keys.items[i].serial != archive->options.key)
            status = add(archive, keys.items[i].serial, error);
    free(keys.items);
    return status;
}

/* What is in use, or cannot be read, is not ours to remove, and counts no longer. */
void sk_neighbours_shrink(sk_archive *archive, uint64_t bytes) {
    sk_neighbour *next = &archive->neighbours[archive->neighbour_count - 1];
    bytes = SK_MIN(SK_MAX(bytes, archive->options.budget / LEAST_SHARE), next->bytes);
    sk_archive_options options = {
        .path = archive->options.path, .key = next->key, .budget = next->bytes - bytes};
    archive->used_bytes -= next->bytes;
    next->bytes = 0;
    sk_archive *opened;
    if (sk_archive_open_alone(&options, &opened, NULL) == SAKER_OK &&
        sk_archive_make_room(opened, 0))
        next->bytes = opened->used_bytes;
    sk_archive_close(opened);
    archive->used_bytes += next->bytes;
    archive->neighbour_count -= next->bytes == 0;
}
