#include "cli/table/sink.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/replace.h"
#include "common/hash.h"

/* One that cannot be examined counts as there, so that reading it reports why. */
static bool exists(const char *path) {
    return access(path, F_OK) == 0 || errno != ENOENT;
}

/* `reason` may be the error's present message. */
static saker_status refuse(const cli_sink *sink, const char *reason, saker_error *error) {
    if (sink->from_finished)
        return cli_fail(error, SAKER_ERROR_FORMAT,
                        "cannot resume: %s; leave out --resume to replace %s", reason, sink->name);
    return cli_fail(error, SAKER_ERROR_FORMAT, "cannot resume: %s; delete %s to start again",
                    reason, sink->partial);
}

/* The run that held the lock may have renamed the file before it let go. */
static saker_status lock_partial(cli_sink *sink, saker_error *error) {
    sink->file = open(sink->partial, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (sink->file < 0)
        return cli_fail_errno(error, exists(sink->partial) ? sink->partial : sink->name);
    struct stat held, named;
    bool examined = (flock(sink->file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
                    fstat(sink->file, &held) == 0 && stat(sink->partial, &named) == 0;
    sink->opened = examined && held.st_ino == named.st_ino;
    if (sink->opened) {
        sink->from_finished = held.st_size == 0;
        return SAKER_OK;
    }
    saker_status status =
        examined || errno == EWOULDBLOCK || errno == ENOENT
            ? cli_fail(error, SAKER_ERROR_IO, "%s is being written by another run", sink->name)
            : cli_fail_errno(error, sink->partial);
    close(sink->file);
    return status;
}

static saker_status find_earlier_run(cli_sink *sink, saker_error *error) {
    if (sink->from_finished && !(sink->resume && exists(sink->path)))
        return SAKER_OK;
    if (sink->from_finished && !exists(sink->checkpoint))
        return refuse(sink, "no run was left unfinished", error);
    if (cli_read_checkpoint(sink->checkpoint, &sink->done, error) != SAKER_OK)
        return refuse(sink, error->message, error);
    if (!sink->resume && sink->done.position.rows)
        return cli_fail(error, SAKER_ERROR_IO,
                        "%s holds the rows of a run that did not finish; add --resume to go on, "
                        "or delete it to start again",
                        sink->partial);
    return SAKER_OK;
}

saker_status cli_sink_open(cli_sink *sink, const char *path, bool resume, saker_error *error) {
    *sink = (cli_sink){.name = cli_is_standard_input(path) ? NULL : path, .resume = resume};
    cli_destination old = {0};
    if (sink->name)
        CLI_TRY(cli_examine_destination(path, &old, error));
    sink->staged = sink->name && (!old.exists || old.is_regular);
    if (resume && !sink->staged)
        return cli_wrong_call(error, "--resume needs --out with a regular file");
    if (!sink->name)
        return SAKER_OK;
    if (!sink->staged) {
        sink->file = open(path, O_WRONLY | O_CLOEXEC);
        sink->opened = sink->file >= 0;
        return sink->opened ? SAKER_OK : cli_fail_errno(error, path);
    }
    memcpy(sink->path, old.path, sizeof sink->path);
    snprintf(sink->partial, sizeof sink->partial, "%s.partial", sink->path);
    snprintf(sink->checkpoint, sizeof sink->checkpoint, "%s.resume", sink->path);
    CLI_TRY(lock_partial(sink, error));
    if (old.exists) /* not all file systems keep modes */
        (void)fchmod(sink->file, old.mode | S_IRUSR | S_IWUSR);
    return find_earlier_run(sink, error);
}

saker_status cli_sink_check_identity(cli_sink *sink, const cli_identity *identity,
                                     saker_error *error) {
    const cli_identity *earlier = &sink->done.identity;
    if (!sink->done.position.rows)
        sink->done = (cli_checkpoint){.identity = *identity, .output = HASH_START};
    if (earlier->schema != identity->schema)
        return refuse(sink, "the schema has changed", error);
    if (earlier->profile != identity->profile)
        return refuse(sink, "the profile has changed", error);
    if (earlier->flags != identity->flags)
        return refuse(sink, "the flags that shape the results have changed", error);
    if (earlier->model != identity->model)
        return refuse(sink, "the model, its settings or Saker's arithmetic has changed", error);
    return SAKER_OK;
}

static saker_status write_all(cli_sink *sink, const char *data, size_t length, saker_error *error) {
    while (length) {
        ssize_t size = write(sink->file, data, length);
        if (size < 0 && errno == EINTR)
            CLI_TRY(cli_check_interrupt(error));
        else if (size < 0)
            return cli_fail_errno(error, sink->staged ? sink->partial : sink->name);
        data += size > 0 ? size : 0;
        length -= size > 0 ? (size_t)size : 0;
    }
    return SAKER_OK;
}

/* Reads the results that the checkpoint vouches for, and copies those of a finished run. What
 * follows them in a partial file was written too late to count. */
static saker_status take_results(cli_sink *sink, int file, saker_error *error) {
    const char *name = sink->from_finished ? sink->name : sink->partial;
    uint64_t left = sink->done.bytes, hash = HASH_START;
    char block[16384];
    for (ssize_t size = 1; left && size; left -= (size_t)size) {
        size = read(file, block, left < sizeof block ? (size_t)left : sizeof block);
        if (size < 0)
            return cli_fail_errno(error, name);
        hash = hash_bytes(hash, block, (size_t)size);
        if (sink->from_finished)
            CLI_TRY(write_all(sink, block, (size_t)size, error));
    }
    ssize_t more = sink->from_finished ? read(file, block, 1) : 0;
    if (more < 0)
        return cli_fail_errno(error, name);
    if (!left && hash == sink->done.output && !more)
        return SAKER_OK;
    cli_set_message(error, "%s has been changed", name);
    return refuse(sink, error->message, error);
}

static saker_status take_earlier_results(cli_sink *sink, saker_error *error) {
    int file = sink->from_finished ? open(sink->path, O_RDONLY | O_CLOEXEC) : dup(sink->file);
    if (file < 0)
        return cli_fail_errno(error, sink->name);
    saker_status status = take_results(sink, file, error);
    close(file);
    return status;
}

static saker_status save(cli_sink *sink, saker_error *error) {
    if (fsync(sink->file) != 0)
        return cli_fail_errno(error, sink->partial);
    CLI_TRY(cli_write_checkpoint(sink->checkpoint, &sink->done, error));
    sink->saved_rows = sink->done.position.rows;
    return SAKER_OK;
}

saker_status cli_sink_start(cli_sink *sink, const cli_position *position, const cli_writer *header,
                            saker_error *error) {
    const cli_position *earlier = &sink->done.position;
    if (earlier->rows && (position->rows != earlier->rows || position->input != earlier->input)) {
        cli_set_message(error, "the input has changed within its first %" PRIu64 " row%s",
                        earlier->rows, earlier->rows == 1 ? "" : "s");
        return refuse(sink, error->message, error);
    }
    if (earlier->rows)
        CLI_TRY(take_earlier_results(sink, error));
    if (sink->staged && ftruncate(sink->file, (off_t)sink->done.bytes) != 0)
        return cli_fail_errno(error, sink->partial);
    if (sink->staged)
        CLI_TRY(save(sink, error));
    sink->started = true;
    return earlier->rows ? SAKER_OK : cli_sink_write(sink, header, position, error);
}

saker_status cli_sink_write(cli_sink *sink, const cli_writer *results, const cli_position *position,
                            saker_error *error) {
    const cli_text *text = &results->text;
    if (results->failed)
        return cli_fail_memory(error);
    if (!sink->name)
        cli_write(text->data, text->length);
    CLI_TRY(sink->name ? write_all(sink, text->data, text->length, error) : cli_flush(error));
    sink->done.position = *position;
    sink->done.bytes += text->length;
    sink->done.output = hash_bytes(sink->done.output, text->data, text->length);
    return SAKER_OK;
}

saker_status cli_sink_save(cli_sink *sink, saker_error *error) {
    bool due = sink->staged && sink->saved_rows != sink->done.position.rows;
    return due ? save(sink, error) : SAKER_OK;
}

/* With --resume the checkpoint stays, so that the same call again has only new rows to do. */
static saker_status finish(cli_sink *sink, saker_error *error) {
    CLI_TRY(save(sink, error));
    if (rename(sink->partial, sink->path) != 0)
        return cli_fail_errno(error, sink->name);
    if (!sink->resume)
        unlink(sink->checkpoint);
    return SAKER_OK;
}

static void keep_rows(cli_sink *sink) {
    saker_error reason;
    if (sink->started && cli_sink_save(sink, &reason) != SAKER_OK)
        cli_note("note: %s", reason.message);
    if (sink->saved_rows) {
        cli_note("note: %s keeps %" PRIu64 " row%s; the same command with --resume goes on",
                 sink->partial, sink->saved_rows, sink->saved_rows == 1 ? "" : "s");
        return;
    }
    if (sink->started || sink->from_finished)
        unlink(sink->partial);
    if (sink->started)
        unlink(sink->checkpoint);
}

saker_status cli_sink_close(cli_sink *sink, saker_status status, saker_error *error) {
    if (!sink->opened)
        return status;
    if (sink->staged && status == SAKER_OK)
        status = finish(sink, error);
    if (sink->staged && status != SAKER_OK)
        keep_rows(sink);
    close(sink->file);
    return status;
}
