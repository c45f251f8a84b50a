#include "state/state_file.h"

#include <sys/stat.h>

#include "base/file_writer.h"
#include "base/hash.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "state files are little-endian");

#define MAGIC "\x89SKSTA\r\n"
enum { VERSION = 1 };

/* Every version keeps this header and the checksum, which tells a later version from damage. */
typedef struct header {
    char magic[8];
    uint32_t version, kind;
    uint64_t key;
} header;

_Static_assert(sizeof(header) + sizeof(uint64_t) == SK_STATE_FILE_OVERHEAD, "no padding");

static uint64_t checksum_of(const header *head, sk_bytes payload) {
    return sk_checksum(sk_hash(0, head, sizeof *head), payload.data, payload.size);
}

saker_status sk_state_file_read(const char *path, sk_state_kind kind, uint64_t key,
                                sk_state_file *file, saker_error *error) {
    *file = (sk_state_file){0};
    SK_TRY(sk_file_map(path, &file->mapping, error));
    const header *head = (const header *)file->mapping.data;
    if (file->mapping.size < SK_STATE_FILE_OVERHEAD ||
        memcmp(head->magic, MAGIC, sizeof head->magic) != 0)
        return sk_fail(error, SAKER_ERROR_FORMAT, "%s is damaged: it has no header", path);
    sk_bytes payload = {(const char *)(head + 1), file->mapping.size - SK_STATE_FILE_OVERHEAD};
    memcpy(&file->checksum, payload.data + payload.size, sizeof file->checksum);
    if (file->checksum != checksum_of(head, payload))
        return sk_fail(error, SAKER_ERROR_FORMAT, "%s is damaged: its checksum is wrong", path);
    if (head->version > VERSION)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "%s has version %u, and this Saker reads up to %d", path, head->version,
                       VERSION);
    if (head->kind != kind)
        return sk_fail(error, SAKER_ERROR_FORMAT, "%s is damaged: its name does not fit it", path);
    if (head->key != key)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "%s belongs to another model", path);
    file->payload = payload;
    return SAKER_OK;
}

static header new_header(sk_state_kind kind, uint64_t key) {
    header head = {.version = VERSION, .kind = kind, .key = key};
    memcpy(head.magic, MAGIC, sizeof head.magic);
    return head;
}

uint64_t sk_state_file_checksum(sk_state_kind kind, uint64_t key, sk_bytes payload) {
    header head = new_header(kind, key);
    return checksum_of(&head, payload);
}

static saker_status fill(sk_file_writer *writer, const header *head, sk_bytes payload,
                         uint64_t checksum, saker_error *error) {
    (void)fchmod(writer->descriptor, S_IRUSR | S_IWUSR); /* some file systems keep no modes */
    SK_TRY(sk_file_write(writer, head, sizeof *head, error));
    SK_TRY(sk_file_write(writer, payload.data, payload.size, error));
    SK_TRY(sk_file_write(writer, &checksum, sizeof checksum, error));
    return sk_file_commit(writer, error);
}

saker_status sk_state_file_write(const char *path, sk_state_kind kind, uint64_t key,
                                 sk_bytes payload, uint64_t *checksum, saker_error *error) {
    header head = new_header(kind, key);
    *checksum = checksum_of(&head, payload);
    sk_file_writer writer;
    SK_TRY(sk_file_create_expendable(path, &writer, error));
    saker_status status = fill(&writer, &head, payload, *checksum, error);
    sk_file_close(&writer);
    return status;
}
