/* Moving a sequence to and from an archive, a page at a time, so that steps can run in between. */
#ifndef SK_ENGINE_SAVED_H
#define SK_ENGINE_SAVED_H

#include "engine/adapter.h"
#include "state/archive.h"

/* What a sequence is cached and saved under. It borrows the tokens. */
static inline sk_prefix sk_sequence_prefix(const saker_sequence *sequence) {
    return (sk_prefix){sequence->tokens, (size_t)sequence->length,
                       sk_adapter_identity(sequence->timeline.adapter)};
}

/* The key of the archive for a model's sequences with this window. */
saker_status sk_archive_key(saker_model *model, const sk_timeline *timeline, uint64_t *key,
                            saker_error *error);

/* Starts with only the first two set. The sequence must not change until it is finished. */
typedef struct sk_saving {
    sk_archive *archive;
    const saker_sequence *sequence;
    size_t page; /* the next */
    bool finished;
} sk_saving;

/* Writes one file. A failure finishes the saving, with as many pages as there was room for. */
saker_status sk_save_more(sk_saving *saving, saker_error *error);

/* Lengthens a sequence, which is a prefix of the record's first `length` tokens, to those or to the
 * end of a page. After the last page or a failure, sk_sequence_shorten makes it fit for use. A
 * failure may have removed the record. */
saker_status sk_load_more(sk_archive *archive, const sk_record *record, size_t length,
                          saker_sequence *sequence, saker_error *error);

#endif
