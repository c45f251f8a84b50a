/* Writing a file that takes the place of an older one only once it is whole. */
#ifndef CLI_REPLACE_H
#define CLI_REPLACE_H

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

#include "cli/failure.h"

typedef struct cli_replacement {
    FILE *file;
    char path[PATH_MAX];
    char temporary[PATH_MAX + 8]; /* empty for a pipe or a device, which is written directly */
} cli_replacement;

/* What stands at a path that is to be written. */
typedef struct cli_destination {
    bool exists, is_regular;
    mode_t mode;
    char path[PATH_MAX]; /* past a link, which keeps pointing to the file that is replaced */
} cli_destination;

/* What cannot be examined is a failure, and never passes for absent. */
saker_status cli_examine_destination(const char *path, cli_destination *found, saker_error *error);

saker_status cli_replacement_open(cli_replacement *output, const char *path, saker_error *error);

/* Puts the file in place if `status` is SAKER_OK, else discards it. Returns the outcome. */
saker_status cli_replacement_close(cli_replacement *output, saker_status status,
                                   saker_error *error);

/* Looks for what would keep a file from being written, ahead of work that takes minutes. */
saker_status cli_check_destination(const char *path, saker_error *error);

#endif
