#include "cli/replace.h"

#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static mode_t default_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

saker_status cli_examine_destination(const char *path, cli_destination *found, saker_error *error) {
    struct stat file, link;
    *found = (cli_destination){.exists = stat(path, &file) == 0};
    if (found->exists ? lstat(path, &link) != 0 : errno != ENOENT)
        return cli_fail_errno(error, path);
    found->is_regular = found->exists && S_ISREG(file.st_mode);
    found->mode = found->exists ? file.st_mode & 0777 : default_mode();
    if (!found->is_regular || !S_ISLNK(link.st_mode) || !realpath(path, found->path))
        snprintf(found->path, sizeof found->path, "%s", path);
    return SAKER_OK;
}

saker_status cli_replacement_open(cli_replacement *output, const char *path, saker_error *error) {
    *output = (cli_replacement){0};
    cli_destination old;
    CLI_TRY(cli_examine_destination(path, &old, error));
    memcpy(output->path, old.path, sizeof output->path);
    if (old.exists && !old.is_regular) {
        output->file = fopen(path, "wb");
        return output->file ? SAKER_OK : cli_fail_errno(error, path);
    }
    snprintf(output->temporary, sizeof output->temporary, "%s.XXXXXX", output->path);
    int descriptor = mkstemp(output->temporary);
    if (descriptor < 0)
        return cli_fail_errno(error, path);
    /* Some file systems keep no modes, which is no reason to fail. */
    (void)fchmod(descriptor, old.mode);
    output->file = fdopen(descriptor, "wb");
    if (output->file)
        return SAKER_OK;
    close(descriptor);
    unlink(output->temporary);
    return cli_fail_memory(error);
}

saker_status cli_replacement_close(cli_replacement *output, saker_status status,
                                   saker_error *error) {
    bool staged = output->temporary[0] != '\0';
    if (status == SAKER_OK &&
        (fflush(output->file) != 0 || (staged && fsync(fileno(output->file)) != 0)))
        status = cli_fail_errno(error, output->path);
    if (fclose(output->file) != 0 && status == SAKER_OK)
        status = cli_fail_errno(error, output->path);
    if (status == SAKER_OK && staged && rename(output->temporary, output->path) != 0)
        status = cli_fail_errno(error, output->path);
    if (status != SAKER_OK && staged)
        unlink(output->temporary);
    return status;
}

saker_status cli_check_destination(const char *path, saker_error *error) {
    cli_destination old;
    CLI_TRY(cli_examine_destination(path, &old, error));
    if (old.exists && !old.is_regular)
        return cli_fail(error, SAKER_ERROR_IO, "%s: exists, and is not a file", path);
    char *copy = strdup(path);
    if (!copy)
        return cli_fail_memory(error);
    saker_status status =
        access(dirname(copy), W_OK | X_OK) ? cli_fail_errno(error, path) : SAKER_OK;
    free(copy);
    return status;
}
