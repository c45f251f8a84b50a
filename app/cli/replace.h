/* Writing a file that takes the place of an older one only once it is whole. */
#ifndef CLI_REPLACE_H
#define CLI_REPLACE_H

#include <limits.h>
#include <stdio.h>

#include "cli/failure.h"

typedef struct cli_replacement {
    FILE *file;
    char path[PATH_MAX];
    char temporary[PATH_MAX + 8]; /* empty for a pipe or a device, which is written directly */
} cli_replacement;

saker_status cli_replacement_open(cli_replacement *output, const char *path, saker_error *error);

/* Puts the file in place if `status` is SAKER_OK, else discards it. Returns the outcome. */
saker_status cli_replacement_close(cli_replacement *output, saker_status status,
                                   saker_error *error);

/* Looks for what would keep a file from being written, ahead of work that takes minutes. */
saker_status cli_check_destination(const char *path, saker_error *error);

#endif
