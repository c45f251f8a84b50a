/* Reading and changing an open archive. */
#include "state/archive.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

sk_path sk_archive_path(const char *folder, sk_state_kind kind, uint64_t serial) {
    sk_path path;
    snprintf(path.text, sizeof path.text, "%s/%016" PRIx64 "%s", folder, serial,
             sk_state_suffix(kind));
    return path;
}

static void remove_file(sk_archive *archive, sk_state_kind kind, sk_file_ref file) {
    sk_path path = sk_archive_path(archive->folder, kind, file.serial);
    unlink(path.text);
    archive->used_bytes -= file.bytes;
}

static saker_status write_file(sk_archive *archive, sk_state_kind kind, sk_bytes payload,
                               sk_file_ref *written, saker_error *error) {
    sk_file_ref file = {++archive->last_serial, payload.size + SK_STATE_FILE_OVERHEAD, 0};
    sk_path path = sk_archive_path(archive->folder, kind, file.serial);
    SK_TRY(
        sk_state_file_write(path.text, kind, archive->options.key, payload, &file.checksum, error));
    archive->used_bytes += file.bytes;
    archive->written_bytes += file.bytes;
    *written = file;
    return SAKER_OK;
}

/* Takes a page from a record, and removes its file unless another record has it. */
static void drop_page(sk_archive *archive, sk_record *record, size_t page) {
    sk_file_ref file = record->pages[page];
    record->pages[page] = (sk_file_ref){0};
    if (!file.serial || sk_record_uses(archive->draft, page, file.serial))
        return;
    for (size_t i = 0; i < archive->records.count; i++)
        if (sk_record_uses(archive->records.leaves[i].value, page, file.serial))
            return;
    remove_file(archive, SK_STATE_PAGE, file);
}

/* Takes a record that is not in the tree, or NULL. */
static void discard(sk_archive *archive, sk_record *record) {
    if (!record)
        return;
    if (record->file.serial)
        remove_file(archive, SK_STATE_RECORD, record->file);
    for (size_t page = 0; page < sk_page_count(record->length); page++)
        drop_page(archive, record, page);
    free(record);
}

static void evict(sk_archive *archive, sk_leaf *leaf) {
    sk_record *record = leaf->value;
    sk_prefix_remove(&archive->records, leaf);
    discard(archive, record);
}

void sk_archive_clear(sk_archive *archive) {
    while (archive->neighbour_count)
        sk_neighbours_shrink(archive, UINT64_MAX);
    while (archive->records.count)
        evict(archive, archive->records.leaves);
}

bool sk_archive_make_room(sk_archive *archive, uint64_t bytes) {
    while (archive->used_bytes + bytes > archive->options.budget) {
        if (archive->neighbour_count)
            sk_neighbours_shrink(archive, archive->used_bytes + bytes - archive->options.budget);
        else if (archive->records.count)
            evict(archive, sk_prefix_victim(&archive->records));
        else
            return false;
    }
    return true;
}

saker_status sk_archive_read(sk_archive *archive, const sk_record *record, size_t page,
                             sk_state_file *file, saker_error *error) {
    *file = (sk_state_file){0};
    sk_file_ref wanted = record->pages[page];
    if (!wanted.serial)
        return SAKER_OK;
    sk_path path = sk_archive_path(archive->folder, SK_STATE_PAGE, wanted.serial);
    saker_status status =
        sk_state_file_read(path.text, SK_STATE_PAGE, archive->options.key, file, error);
    if (status == SAKER_OK && file->checksum == wanted.checksum)
        return SAKER_OK;
    if (status == SAKER_ERROR_IO && (access(path.text, F_OK) == 0 || errno != ENOENT))
        return status; /* it may be sound, as when descriptors have run out */

    for (size_t i = archive->records.count; i--;)
        if (sk_record_uses(archive->records.leaves[i].value, page, wanted.serial))
            evict(archive, &archive->records.leaves[i]);
    if (status == SAKER_ERROR_FORMAT)
        return status;
    return sk_fail(error, SAKER_ERROR_FORMAT, "%s is %s", path.text,
                   status == SAKER_ERROR_IO ? "missing" : "damaged: it is not what was saved");
}

saker_status sk_archive_begin(sk_archive *archive, sk_prefix list, saker_error *error) {
    if (!sk_prefix_reserve(&archive->records))
        return sk_fail_memory(error);
    archive->draft = sk_record_create(list);
    if (!archive->draft)
        return sk_fail_memory(error);
    sk_match match = sk_prefix_find(&archive->records, list);
    size_t shared =
        match.length == list.length ? sk_page_count(list.length) : match.length / SK_PAGE_TOKENS;
    for (size_t page = 0; page < shared; page++)
        archive->draft->pages[page] = ((const sk_record *)match.leaf->value)->pages[page];
    return SAKER_OK;
}

static uint64_t record_bytes(const sk_record *record) {
    return sk_record_encoded_size(record) + SK_STATE_FILE_OVERHEAD;
}

saker_status sk_archive_put(sk_archive *archive, size_t page, sk_bytes bytes, saker_error *error) {
    sk_file_ref held = archive->draft->pages[page];
    if (held.bytes == bytes.size + SK_STATE_FILE_OVERHEAD &&
        held.checksum == sk_state_file_checksum(SK_STATE_PAGE, archive->options.key, bytes))
        return SAKER_OK;
    drop_page(archive, archive->draft, page);
    if (bytes.size == 0)
        return SAKER_OK;
    uint64_t needed = bytes.size + SK_STATE_FILE_OVERHEAD + record_bytes(archive->draft);
    if (!sk_archive_make_room(archive, needed))
        return sk_fail(error, SAKER_ERROR_LIMIT,
                       "a conversation does not fit the disk budget of %" PRIu64 " bytes",
                       archive->options.budget);
    return write_file(archive, SK_STATE_PAGE, bytes, &archive->draft->pages[page], error);
}

static saker_status write_record(sk_archive *archive, sk_record *record, saker_error *error) {
    sk_buffer bytes = {0};
    sk_record_encode(record, &bytes);
    saker_status status = sk_buffer_status(&bytes, error);
    if (status == SAKER_OK)
        status = write_file(archive, SK_STATE_RECORD, (sk_bytes){bytes.data, bytes.size},
                            &record->file, error);
    sk_buffer_free(&bytes);
    return status;
}

saker_status sk_archive_commit(sk_archive *archive, size_t length, saker_error *error) {
    sk_record *record = archive->draft;
    for (size_t page = sk_page_count(length); page < sk_page_count(record->length); page++)
        drop_page(archive, record, page);
    record->length = length;

    bool keeps_one = archive->options.keeps_one;
    size_t covered =
        keeps_one ? 0 : sk_prefix_find(&archive->records, sk_record_prefix(record)).length;
    bool wanted = length > covered && sk_archive_make_room(archive, record_bytes(record));
    saker_status status = wanted ? write_record(archive, record, error) : SAKER_OK;
    if (record->file.serial && keeps_one)
        sk_archive_clear(archive);
    while (record->file.serial && archive->records.count >= SK_MAX_RECORDS)
        evict(archive, sk_prefix_victim(&archive->records));
    archive->draft = NULL;
    if (record->file.serial)
        record = sk_prefix_add(&archive->records, sk_record_prefix(record), record);
    discard(archive, record);
    return status;
}
