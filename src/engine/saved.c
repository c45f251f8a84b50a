/* A saved page is, for each of the model's stores, a size in 8 bytes and then that many bytes. It
 * is empty if no store holds anything for it. */
#include "engine/saved.h"

#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "engine/skip/rows.h"

saker_status sk_archive_key(saker_model *model, const sk_timeline *timeline, uint64_t *key,
                            saker_error *error) {
    SK_TRY(sk_model_fingerprint(model, key, error));
    int32_t window[] = {timeline->window, timeline->window ? timeline->sinks : 0};
    *key = sk_hash(*key, window, sizeof window);
    return SAKER_OK;
}

/* Saving */

typedef struct page_facts {
    uint64_t file_bytes; /* 0 if no store holds anything for it */
    bool varies;         /* it has snapshots, whose places do not follow from the tokens */
} page_facts;

static page_facts describe_page(const saker_sequence *sequence, size_t page) {
    const sk_network *network = &sequence->model->network;
    page_facts facts = {0};
    sk_turn_begin(&sequence->model->turns, SK_GUEST);
    for (size_t i = 0; i < network->store_count; i++) {
        const sk_store *store = network->stores[i];
        size_t size = store->ops->saved_size(store, sequence->timeline.states[i], page);
        facts.file_bytes += size;
        facts.varies |= size && store->bytes_per_sequence;
    }
    sk_turn_end(&sequence->model->turns);
    if (facts.file_bytes)
        facts.file_bytes += network->store_count * sizeof(uint64_t) + SK_STATE_FILE_OVERHEAD;
    return facts;
}

static void export_page(const saker_sequence *sequence, size_t page, sk_buffer *bytes) {
    const sk_network *network = &sequence->model->network;
    sk_turn_begin(&sequence->model->turns, SK_GUEST);
    for (size_t i = 0; i < network->store_count; i++) {
        const sk_store *store = network->stores[i];
        const void *state = sequence->timeline.states[i];
        uint64_t size = store->ops->saved_size(store, state, page);
        sk_buffer_append(bytes, &size, sizeof size);
        void *room = sk_buffer_extend(bytes, size);
        if (room && size)
            store->ops->save(store, state, page, room);
    }
    sk_turn_end(&sequence->model->turns);
}

static saker_status write_page(const sk_saving *saving, saker_error *error) {
    sk_buffer bytes = {0};
    export_page(saving->sequence, saving->page, &bytes);
    saker_status status = sk_buffer_status(&bytes, error);
    if (status == SAKER_OK)
        status = sk_archive_put(saving->archive, saving->page, (sk_bytes){bytes.data, bytes.size},
                                error);
    sk_buffer_free(&bytes);
    return status;
}

static saker_status write_next_file(sk_saving *saving, saker_error *error) {
    sk_archive *archive = saving->archive;
    size_t length = (size_t)saving->sequence->length;
    for (; saving->page < sk_page_count(length); saving->page++) {
        page_facts facts = describe_page(saving->sequence, saving->page);
        if (!facts.file_bytes) {
            SK_TRY(sk_archive_put(archive, saving->page, (sk_bytes){0}, error));
        } else if (facts.varies || facts.file_bytes != archive->draft->pages[saving->page].bytes) {
            SK_TRY(write_page(saving, error));
            saving->page++;
            return SAKER_OK;
        }
    }
    saving->finished = true;
    return sk_archive_commit(archive, length, error);
}

saker_status sk_save_more(sk_saving *saving, saker_error *error) {
    sk_archive *archive = saving->archive;
    const saker_sequence *sequence = saving->sequence;
    saker_status status = SAKER_OK;
    if (!archive->draft)
        status = sk_archive_begin(archive, sk_sequence_prefix(sequence), error);
    if (status == SAKER_OK)
        status = write_next_file(saving, error);
    if (status == SAKER_OK)
        return SAKER_OK;
    saving->finished = true;
    size_t kept = status == SAKER_ERROR_LIMIT ? saving->page * SK_PAGE_TOKENS : 0;
    if (archive->draft)
        sk_archive_commit(archive, kept, NULL);
    return status;
}

saker_status saker_sequence_save(const saker_sequence *sequence, const char *folder,
                                 saker_error *error) {
    if (sk_sequence_is_lossy(sequence))
        return sk_fail(error, SAKER_ERROR_ARGUMENT,
                       "a sequence whose rows have skipped layers cannot be saved");
    sk_archive_options options = {.path = folder, .budget = UINT64_MAX, .keeps_one = true};
    SK_TRY(sk_archive_key(sequence->model, &sequence->timeline, &options.key, error));
    sk_saving saving = {.sequence = sequence};
    saker_status status = sk_archive_open(&options, &saving.archive, error);
    if (status == SAKER_OK && sequence->length == 0) {
        sk_archive_clear(saving.archive);
        saving.finished = true;
    }
    while (status == SAKER_OK && !saving.finished)
        status = sk_save_more(&saving, error);
    sk_archive_close(saving.archive);
    return status;
}

/* Loading */

static saker_status split_page(sk_bytes bytes, sk_bytes *parts, size_t count, saker_error *error) {
    for (size_t i = 0; i < count && bytes.size; i++) {
        uint64_t size = UINT64_MAX;
        memcpy(&size, bytes.data, SK_MIN(bytes.size, sizeof size));
        if (bytes.size < sizeof size || size > bytes.size - sizeof size)
            return sk_fail(error, SAKER_ERROR_FORMAT, "a saved page is shorter than it says");
        parts[i] = (sk_bytes){bytes.data + sizeof size, size};
        bytes = (sk_bytes){parts[i].data + size, bytes.size - sizeof size - size};
    }
    return SAKER_OK;
}

static saker_status import_page(saker_sequence *sequence, size_t page, sk_bytes bytes,
                                saker_error *error) {
    const sk_network *network = &sequence->model->network;
    sk_bytes parts[SK_MAX_STATES] = {0};
    SK_TRY(split_page(bytes, parts, network->store_count, error));
    saker_status status = SAKER_OK;
    sk_turn_begin(&sequence->model->turns, SK_GUEST);
    sequence->length = (int32_t)(page * SK_PAGE_TOKENS);
    for (size_t i = 0; status == SAKER_OK && i < network->store_count; i++) {
        sk_store *store = network->stores[i];
        status = store->ops->load(store, sequence->timeline.states[i], page, parts[i], error);
    }
    sk_turn_end(&sequence->model->turns);
    return status;
}

saker_status sk_load_more(sk_archive *archive, const sk_record *record, size_t length,
                          saker_sequence *sequence, saker_error *error) {
    size_t page = (size_t)sequence->length / SK_PAGE_TOKENS, start = page * SK_PAGE_TOKENS;
    size_t end = SK_MIN(length, start + SK_PAGE_TOKENS);
    if (!SK_RESERVE(sequence->tokens, sequence->capacity, end))
        return sk_fail_memory(error);
    for (size_t i = start; i < end; i++)
        if ((uint32_t)record->tokens[i] >= (uint32_t)sequence->model->network.shape.vocabulary)
            return sk_fail(error, SAKER_ERROR_FORMAT,
                           "%s is damaged: token %d is outside the vocabulary", archive->folder,
                           record->tokens[i]);
    sk_state_file file;
    saker_status status = sk_archive_read(archive, record, page, &file, error);
    if (status == SAKER_OK)
        status = import_page(sequence, page, file.payload, error);
    sk_file_unmap(&file.mapping);
    SK_TRY(status);
    memcpy(sequence->tokens + start, record->tokens + start, (end - start) * sizeof(saker_token));
    sequence->length = (int32_t)end;
    return SAKER_OK;
}

static void keep_first_reason(void *user, const saker_error *reason, const char *outcome) {
    (void)outcome;
    saker_error *first = user;
    if (first->status == SAKER_OK)
        *first = *reason;
}

/* There is more than one only if a kill came between writing a record and removing the last. */
static const sk_record *newest_record(const sk_archive *archive) {
    const sk_record *newest = NULL;
    for (size_t i = 0; i < archive->records.count; i++) {
        const sk_record *record = archive->records.leaves[i].value;
        if (!newest || record->file.serial > newest->file.serial)
            newest = record;
    }
    return newest;
}

static saker_status load_record(sk_archive *archive, const sk_record *record,
                                saker_sequence *sequence, saker_error *error) {
    saker_status status = SAKER_OK;
    while (status == SAKER_OK && (size_t)sequence->length < record->length)
        status = sk_load_more(archive, record, record->length, sequence, error);
    sk_sequence_shorten(sequence, (size_t)sequence->length);
    return status;
}

saker_status saker_sequence_load(saker_sequence *sequence, const char *folder, saker_error *error) {
    if (sequence->length)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "only an empty sequence can be loaded");
    if (folder && access(folder, F_OK) != 0) /* opening the archive would make it */
        return sk_fail_file(error, folder, "open");
    saker_error reason = {0};
    sk_archive_options options = {
        .path = folder, .budget = UINT64_MAX, .on_unusable = keep_first_reason, .user = &reason};
    SK_TRY(sk_archive_key(sequence->model, &sequence->timeline, &options.key, error));
    sk_archive *archive;
    SK_TRY(sk_archive_open(&options, &archive, error));
    const sk_record *record = newest_record(archive);
    saker_status status;
    if (record && record->adapter != sk_sequence_prefix(sequence).adapter)
        status = sk_fail(error, SAKER_ERROR_UNSUPPORTED, "%s was saved with %s adapter", folder,
                         record->adapter ? "another" : "no");
    else if (record)
        status = load_record(archive, record, sequence, error);
    else if (reason.status != SAKER_OK)
        status = sk_fail(error, reason.status, "%s", reason.message);
    else
        status = sk_fail(error, SAKER_ERROR_IO, "%s holds no saved state", folder);
    sk_archive_close(archive);
    return status;
}
