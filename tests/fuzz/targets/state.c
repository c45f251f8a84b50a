/* The input: a byte that chooses a model, then edits of 8 bytes each to the state that it saved.
 * The files are written with the right checksums, loaded and used. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/folder.h"
#include "engine/saved.h"
#include "models.h"

enum { LENGTH = 75, PAGES = 2, MAX_EDITS = 16, MAX_VOCABULARY = 1024 };

static const struct {
    const char *fixture;
    int32_t kv_bits, window;
} kinds[] = {
    {"mistral", 16, 0},       {"mistral", 8, 0},       {"mistral", 16, 8},
    {"qwen3-sliding", 16, 0}, {"qwen3_5-text", 16, 0}, {"qwen3_5-text", 8, 0},
    {"glm_moe_dsa", 16, 0},   {"tiny-agent", 16, 0},
};

typedef struct original {
    saker_model *model;
    saker_sequence_options options;
    uint64_t key;
    sk_record *record;
    sk_buffer pages[PAGES];
} original;

static void keep_files(original *self) {
    fuzz_path folder = fuzz_scratch("state");
    sk_archive_options options = {.path = folder.text, .key = self->key, .budget = UINT64_MAX};
    sk_archive *archive;
    MUST(sk_archive_open(&options, &archive, &fuzz_error));
    const sk_record *record = archive->records.leaves[0].value;
    self->record = sk_record_create(sk_record_prefix(record));
    for (size_t page = 0; page < PAGES; page++) {
        sk_state_file file;
        MUST(sk_archive_read(archive, record, page, &file, &fuzz_error));
        sk_buffer_append(&self->pages[page], file.payload.data, file.payload.size);
        sk_file_unmap(&file.mapping);
    }
    sk_archive_close(archive);
    fuzz_remove("state");
}

static original *original_of(size_t kind) {
    static original all[SK_COUNT(kinds)];
    original *self = &all[kind];
    if (self->model)
        return self;
    saker_model_options options = {
        .size = sizeof options, .threads = 1, .kv_bits = kinds[kind].kv_bits};
    MUST(saker_model_load(fuzz_asset(kinds[kind].fixture).text, &options, &self->model,
                          &fuzz_error));
    int32_t window = kinds[kind].window;
    self->options = (saker_sequence_options){sizeof self->options, window, window / 4, NULL};
    saker_token tokens[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        tokens[i] = i % 31;
    saker_sequence *sequence;
    MUST(saker_sequence_create(self->model, &self->options, &sequence, &fuzz_error));
    MUST(saker_sequence_append(sequence, tokens, LENGTH, NULL, NULL, &fuzz_error));
    MUST(saker_sequence_save(sequence, fuzz_scratch("state").text, &fuzz_error));
    MUST(sk_archive_key(self->model, &sequence->timeline, &self->key, &fuzz_error));
    saker_sequence_free(sequence);
    keep_files(self);
    return self;
}

typedef enum action { SET_BYTE, SET_WORD, RESIZE, RESIZE_PART, ACTIONS } action;

/* A page is a part for each store, each after its size. Offsets count from one such size. */
typedef struct edit {
    uint8_t file; /* a page, or after them the record */
    uint8_t action : 4, part : 4;
    uint16_t offset;
    uint32_t value;
} edit;

static uint64_t size_at(const sk_buffer *bytes, size_t at) {
    uint64_t size;
    memcpy(&size, bytes->data + at, sizeof size);
    return SK_MIN(size, bytes->size - at - sizeof size);
}

static void resize_part(sk_buffer *bytes, size_t at, uint64_t size) {
    size_t start = at + sizeof size, old_size = size_at(bytes, at), kept = SK_MIN(size, old_size);
    sk_buffer changed = {0};
    sk_buffer_append(&changed, bytes->data, start + kept);
    memcpy(changed.data + at, &size, sizeof size);
    fuzz_add_weights(&changed, size - kept, 0);
    sk_buffer_append(&changed, bytes->data + start + old_size, bytes->size - start - old_size);
    sk_buffer_free(bytes);
    *bytes = changed;
}

static void apply(edit change, sk_buffer *bytes) {
    size_t at = 0, size = change.value % (1 << 17);
    for (int i = 0; i < change.part % 4 && at + sizeof(uint64_t) <= bytes->size; i++)
        at += sizeof(uint64_t) + size_at(bytes, at);
    action chosen = change.action % ACTIONS;
    size_t width = chosen == SET_BYTE ? 1 : sizeof change.value;
    if (chosen == RESIZE && size < bytes->size)
        sk_buffer_truncate(bytes, size);
    else if (chosen == RESIZE)
        fuzz_add_weights(bytes, size - bytes->size, 0);
    else if (chosen == RESIZE_PART && at + sizeof(uint64_t) <= bytes->size)
        resize_part(bytes, at, size);
    else if (at + change.offset + width <= bytes->size)
        memcpy(bytes->data + at + change.offset, &change.value, width);
}

/* Takes over `bytes`. */
static sk_file_ref write_file(const original *from, size_t file, sk_buffer bytes, sk_bytes edits) {
    for (size_t i = 0; i < SK_MIN(edits.size / sizeof(edit), MAX_EDITS); i++) {
        edit change;
        memcpy(&change, edits.data + i * sizeof change, sizeof change);
        if (change.file % (PAGES + 1) == file)
            apply(change, &bytes);
    }
    char name[32];
    snprintf(name, sizeof name, "state/%016" PRIx64, from->key);
    fuzz_path folder = fuzz_scratch(name);
    MUST(sk_file_make_folders(folder.text, &fuzz_error));
    sk_state_kind kind = file < PAGES ? SK_STATE_PAGE : SK_STATE_RECORD;
    sk_file_ref made = {.serial = file + 1, .bytes = bytes.size + SK_STATE_FILE_OVERHEAD};
    MUST(sk_state_file_write(sk_archive_path(folder.text, kind, made.serial).text, kind, from->key,
                             (sk_bytes){bytes.data, bytes.size}, &made.checksum, &fuzz_error));
    sk_buffer_free(&bytes);
    return made;
}

/* Whatever came of loading it, a sequence must work. */
static void use(saker_sequence *sequence, size_t back) {
    float logits[MAX_VOCABULARY];
    saker_sequence *fork;
    MUST(saker_sequence_fork(sequence, &fork, &fuzz_error));
    MUST(saker_sequence_append(fork, (saker_token[]){1}, 1, logits, NULL, &fuzz_error));
    MUST(saker_sequence_save(fork, fuzz_scratch("state").text, &fuzz_error));
    size_t length = saker_sequence_length(sequence);
    MUST(saker_sequence_rewind(sequence, length - SK_MIN(back, length), NULL, &fuzz_error));
    saker_sequence_free(fork);
}

void fuzz_state(sk_bytes input) {
    uint32_t choice = fuzz_take_number(&input, 1);
    original *from = original_of(choice % SK_COUNT(kinds));
    for (size_t page = 0; page < PAGES; page++) {
        sk_buffer copy = {0};
        sk_buffer_append(&copy, from->pages[page].data, from->pages[page].size);
        from->record->pages[page] = write_file(from, page, copy, input);
    }
    sk_buffer record = {0};
    sk_record_encode(from->record, &record);
    write_file(from, PAGES, record, input);

    saker_sequence *sequence;
    MUST(saker_sequence_create(from->model, &from->options, &sequence, &fuzz_error));
    bool loaded = fuzz_ok(saker_sequence_load(sequence, fuzz_scratch("state").text, &fuzz_error));
    REQUIRE(input.size || (loaded && saker_sequence_length(sequence) == LENGTH));
    use(sequence, choice / SK_COUNT(kinds));
    saker_sequence_free(sequence);
    fuzz_remove("state");
}
