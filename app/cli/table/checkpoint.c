#include "cli/table/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/replace.h"
#include "common/hash.h"

#define FIRST_WORDS "saker resume "

enum { VERSION = 1, MAX_SIZE = 512 };

static const struct {
    const char *name;
    size_t offset;
} members[] = {
    {"schema", offsetof(cli_checkpoint, identity.schema)},
    {"flags", offsetof(cli_checkpoint, identity.flags)},
    {"profile", offsetof(cli_checkpoint, identity.profile)},
    {"model", offsetof(cli_checkpoint, identity.model)},
    {"rows", offsetof(cli_checkpoint, position.rows)},
    {"bad_rows", offsetof(cli_checkpoint, position.bad_rows)},
    {"input", offsetof(cli_checkpoint, position.input)},
    {"bytes", offsetof(cli_checkpoint, bytes)},
    {"output", offsetof(cli_checkpoint, output)},
};

enum { MEMBER_COUNT = sizeof members / sizeof *members };

static void encode(cli_checkpoint checkpoint, char text[MAX_SIZE]) {
    size_t length = (size_t)snprintf(text, MAX_SIZE, FIRST_WORDS "%d\n", VERSION);
    for (size_t i = 0; i < MEMBER_COUNT; i++)
        length +=
            (size_t)snprintf(text + length, MAX_SIZE - length, "%s %" PRIu64 "\n", members[i].name,
                             *(uint64_t *)((char *)&checkpoint + members[i].offset));
    snprintf(text + length, MAX_SIZE - length, "checksum %" PRIu64 "\n",
             hash_bytes(HASH_START, text, length));
}

/* The numbers are read loosely. Encoding them again then checks every byte. */
static saker_status decode(const char *path, char *text, cli_checkpoint *checkpoint,
                           saker_error *error) {
    char *next = text, expected[MAX_SIZE];
    if (strncmp(text, FIRST_WORDS, strlen(FIRST_WORDS)) == 0 &&
        strtol(text + strlen(FIRST_WORDS), &next, 10) > VERSION)
        return cli_fail(error, SAKER_ERROR_UNSUPPORTED, "%s is from a newer Saker", path);
    for (size_t i = 0; i < MEMBER_COUNT; i++)
        *(uint64_t *)((char *)checkpoint + members[i].offset) =
            strtoull(next + strcspn(next, " "), &next, 10);
    encode(*checkpoint, expected);
    if (strcmp(text, expected) != 0)
        return cli_fail(error, SAKER_ERROR_FORMAT, "%s is damaged", path);
    return SAKER_OK;
}

saker_status cli_read_checkpoint(const char *path, cli_checkpoint *checkpoint, saker_error *error) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return cli_fail_errno(error, path);
    char text[MAX_SIZE];
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    saker_status status = ferror(file) ? cli_fail_errno(error, path) : SAKER_OK;
    fclose(file);
    return status == SAKER_OK ? decode(path, text, checkpoint, error) : status;
}

saker_status cli_write_checkpoint(const char *path, const cli_checkpoint *checkpoint,
                                  saker_error *error) {
    char text[MAX_SIZE];
    encode(*checkpoint, text);
    cli_replacement output;
    CLI_TRY(cli_replacement_open(&output, path, error));
    bool written = fputs(text, output.file) >= 0;
    return cli_replacement_close(&output, written ? SAKER_OK : cli_fail_errno(error, path), error);
}
