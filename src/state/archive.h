/* Sequences on disk, for one model and its settings: records, and the pages that they share. A page
 * is written before the record that names it, and removed after, so a kill at any moment leaves
 * only whole records. One thread of one process uses an archive at a time.
 *
 * The archives of other keys beside it, its neighbours, count against its budget and give way
 * first, unless a process is using them. */
#ifndef SK_STATE_ARCHIVE_H
#define SK_STATE_ARCHIVE_H

#include <limits.h>

#include "state/prefix_tree.h"
#include "state/record.h"
#include "state/state_file.h"

enum { SK_MAX_RECORDS = 4096 };

typedef struct sk_archive_options {
    const char *path; /* the archive is the folder in it that is named after the key */
    uint64_t key;
    uint64_t budget; /* bytes */
    bool keeps_one;  /* a new record replaces all others, the neighbours' too */
    /* Told, while the archive opens, of each file or folder that it will not use. */
    void (*on_unusable)(void *user, const saker_error *reason, const char *outcome);
    void *user;
} sk_archive_options;

typedef struct sk_neighbour {
    uint64_t key, bytes;
    int64_t last_write; /* seconds */
} sk_neighbour;

typedef struct sk_archive {
    sk_archive_options options; /* with a copy of the path */
    char *folder;
    int lock;
    uint64_t last_serial;
    sk_prefix_tree records;   /* of sk_record */
    sk_record *draft;         /* the record being written, or NULL */
    sk_neighbour *neighbours; /* [neighbour_count], the first to give way last */
    size_t neighbour_count, neighbour_capacity;
    uint64_t used_bytes; /* with the neighbours' */
    uint64_t written_bytes;
} sk_archive;

/* Reads the records but no page. It removes damaged records and, if it could read all the others,
 * the pages that none names. */
saker_status sk_archive_open(const sk_archive_options *options, sk_archive **opened,
                             saker_error *error);
void sk_archive_close(sk_archive *archive);

/* The payload is empty where the record has no file. If the page is damaged or gone, every record
 * that names it is removed, this one too. */
saker_status sk_archive_read(sk_archive *archive, const sk_record *record, size_t page,
                             sk_state_file *file, saker_error *error);

/* Starts a draft, with the pages that it can share with a record. */
saker_status sk_archive_begin(sk_archive *archive, sk_prefix list, saker_error *error);

/* Sets a page of the draft, unless it has those bytes; empty bytes leave it without a file. Other
 * records make room for it, and if that is not enough the status is SAKER_ERROR_LIMIT. */
saker_status sk_archive_put(sk_archive *archive, size_t page, sk_bytes bytes, saker_error *error);

/* Makes a record of the draft's first `length` tokens. With 0, or on failure, it is discarded. */
saker_status sk_archive_commit(sk_archive *archive, size_t length, saker_error *error);

void sk_archive_clear(sk_archive *archive); /* removes every record, the neighbours' too */

/* For the archive's own files alone. */

typedef struct sk_path {
    char text[PATH_MAX];
} sk_path;

static inline const char *sk_state_suffix(sk_state_kind kind) {
    return kind == SK_STATE_RECORD ? ".record" : ".page";
}

sk_path sk_archive_path(const char *folder, sk_state_kind kind, uint64_t serial);

typedef struct sk_file_list {
    sk_file_ref *items; /* [count] */
    size_t count, capacity;
} sk_file_list;

/* Lists by rising serial the names that are 16 hex digits and then `suffix`. Free the list's items
 * also after a failure. */
saker_status sk_archive_list(const char *folder, const char *suffix, sk_file_list *names,
                             saker_error *error);

void sk_archive_report(const sk_archive *archive, const saker_error *reason, const char *outcome);

/* Like sk_archive_open, but takes no notice of neighbours. */
saker_status sk_archive_open_alone(const sk_archive_options *options, sk_archive **opened,
                                   saker_error *error);

saker_status sk_neighbours_find(sk_archive *archive, saker_error *error);

/* Has the next neighbour give up at least `bytes`, or all that it can. */
void sk_neighbours_shrink(sk_archive *archive, uint64_t bytes);

/* Removes records until `bytes` more fit the budget, or none is left. Returns whether they fit. */
bool sk_archive_make_room(sk_archive *archive, uint64_t bytes);

#endif
