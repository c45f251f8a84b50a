#include "cli/table/source.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/interrupt.h"

#define MAX_WINDOW ((size_t)CLI_MAX_ROW_MIB << 20)

enum { SIGNATURE_SIZE = 4, WAIT_MILLISECONDS = 200 };

static const struct {
    char signature[SIGNATURE_SIZE + 1];
    const char *complaint;
} other_files[] = {
    {"PK\x03\x04", "a workbook or a zip file; save the sheet as CSV"},
    {"\xD0\xCF\x11\xE0", "a workbook; save the sheet as CSV"},
    {"\x1F\x8B", "compressed; pipe it through zcat, and read it as -"},
    {"PAR1", "a Parquet file; convert it to CSV or JSON Lines"},
};

static bool is_readable(const cli_source *source, int milliseconds) {
    int ready = poll(&(struct pollfd){.fd = source->file, .events = POLLIN}, 1, milliseconds);
    return ready > 0 || (ready < 0 && errno != EINTR);
}

/* Waits in slices, since a signal just before a read would not end it. Ctrl-C also ends the
 * program that writes to a pipe, which must not pass for the end of the table. */
static saker_status read_more(cli_source *source, saker_error *error) {
    ssize_t size;
    do {
        while (!is_readable(source, WAIT_MILLISECONDS))
            CLI_TRY(cli_check_interrupt(error));
        size = read(source->file, source->raw + source->raw_length,
                    sizeof source->raw - source->raw_length);
    } while (size < 0 && errno == EINTR);
    if (size < 0)
        return cli_fail_errno(error, source->name);
    CLI_TRY(cli_check_interrupt(error));
    source->raw_length += (size_t)size;
    source->bytes_read += (size_t)size;
    source->ended = size == 0;
    return SAKER_OK;
}

static void drop_raw(cli_source *source, size_t length) {
    source->raw_length -= length;
    memmove(source->raw, source->raw + length, source->raw_length);
}

/* Adds bytes to the window, turning CRLF and CR into LF. Overwrites them. */
static saker_status admit(cli_source *source, char *bytes, size_t length, saker_error *error) {
    size_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        char byte = bytes[i];
        if (byte == '\r')
            bytes[kept++] = '\n';
        else if (byte != '\n' || source->previous != '\r')
            bytes[kept++] = byte;
        source->previous = byte;
    }
    source->bytes_decoded += kept;
    return cli_text_append(&source->text, bytes, kept, source->name, error);
}

/* A damaged unit becomes a byte that UTF-8 forbids, so that only its row fails. */
static saker_status convert(cli_source *source, saker_error *error) {
    char *from = source->raw;
    size_t left = source->raw_length;
    for (bool cut_off = false; left > 0 && !cut_off;) {
        char block[2 * CLI_SOURCE_BLOCK], *to = block;
        size_t room = sizeof block - 1;
        bool stopped = iconv(source->converter, &from, &left, &to, &room) == (size_t)-1;
        cut_off = stopped && errno == EINVAL && !source->ended;
        if (stopped && !cut_off) {
            size_t skipped = left < source->unit_size ? left : source->unit_size;
            from += skipped;
            left -= skipped;
            *to++ = '\xFF';
        }
        CLI_TRY(admit(source, block, (size_t)(to - block), error));
    }
    drop_raw(source, source->raw_length - left);
    return SAKER_OK;
}

static saker_status decode(cli_source *source, saker_error *error) {
    if (source->unit_size) {
        CLI_TRY(convert(source, error));
    } else {
        CLI_TRY(admit(source, source->raw, source->raw_length, error));
        source->raw_length = 0;
    }
    bool line_is_open = source->previous != '\n' && source->previous != '\r';
    return source->ended && line_is_open ? admit(source, (char[]){'\n'}, 1, error) : SAKER_OK;
}

static saker_status extend(cli_source *source, saker_error *error) {
    if (source->start > cli_source_length(source)) {
        memmove(source->text.data, cli_source_text(source), cli_source_length(source) + 1);
        source->text.length -= source->start;
        source->start = 0;
    }
    CLI_TRY(read_more(source, error));
    return decode(source, error);
}

static bool starts_with(const cli_source *source, const char *signature) {
    return strncmp(source->raw, signature, strlen(signature)) == 0;
}

/* Without a mark, UTF-16 shows in the zero halves of two Latin letters. */
static const char *unmarked_encoding(const cli_source *source) {
    const char *raw = source->raw;
    if (source->raw_length < SIGNATURE_SIZE || !raw[0] != !raw[2] || !raw[1] != !raw[3] ||
        !raw[0] == !raw[1])
        return NULL;
    return raw[0] ? "UTF-16LE" : "UTF-16BE";
}

static saker_status choose_encoding(cli_source *source, saker_error *error) {
    const cli_marked_encoding *marked = cli_find_marked_encoding(source->raw, source->raw_length);
    const char *encoding = marked ? marked->name : unmarked_encoding(source);
    source->unicode = encoding || starts_with(source, CLI_UTF8_BOM);
    if (!encoding) {
        drop_raw(source, source->unicode ? strlen(CLI_UTF8_BOM) : 0);
        return SAKER_OK;
    }
    source->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)source->converter == -1)
        return cli_fail(error, SAKER_ERROR_UNSUPPORTED, "%s: this system cannot read %s",
                        source->name, encoding);
    source->unit_size = marked ? marked->mark_size : 2;
    drop_raw(source, marked ? marked->mark_size : 0);
    return SAKER_OK;
}

saker_status cli_source_open(cli_source *source, const char *path, saker_error *error) {
    *source = (cli_source){.name = cli_input_name(path), .line = 1, .previous = '\n'};
    source->file = cli_is_standard_input(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    struct stat info;
    if (source->file < 0 || fstat(source->file, &info) != 0)
        return cli_fail_errno(error, source->name);
    source->file_size = S_ISREG(info.st_mode) ? (uint64_t)info.st_size : 0;
    while (source->raw_length < SIGNATURE_SIZE && !source->ended)
        CLI_TRY(read_more(source, error));
    for (size_t i = 0; i < sizeof other_files / sizeof *other_files; i++)
        if (starts_with(source, other_files[i].signature))
            return cli_fail(error, SAKER_ERROR_FORMAT, "%s is %s", source->name,
                            other_files[i].complaint);
    CLI_TRY(choose_encoding(source, error));
    CLI_TRY(cli_text_append(&source->text, "", 0, source->name, error));
    return decode(source, error);
}

void cli_source_close(cli_source *source) {
    if (source->unit_size)
        iconv_close(source->converter);
    if (source->file >= 0)
        close(source->file);
    free(source->text.data);
}

saker_status cli_source_find_line(cli_source *source, size_t from, size_t *end,
                                  saker_error *error) {
    for (;;) {
        size_t length = cli_source_length(source);
        length = length < MAX_WINDOW ? length : MAX_WINDOW;
        const char *text = cli_source_text(source);
        const char *found = memchr(text + from, '\n', length - from);
        *end = found ? (size_t)(found - text) + 1 : 0;
        if (found || source->ended || length == MAX_WINDOW)
            return SAKER_OK;
        from = length;
        CLI_TRY(extend(source, error));
    }
}

void cli_source_advance(cli_source *source, size_t length) {
    const char *text = cli_source_text(source);
    for (size_t i = 0; i < length; i++)
        source->line += text[i] == '\n';
    source->start += length;
}

saker_status cli_source_skip_line(cli_source *source, saker_error *error) {
    size_t end = 0;
    while (!end && !(source->ended && cli_source_length(source) == 0)) {
        CLI_TRY(cli_source_find_line(source, 0, &end, error));
        size_t searched = cli_source_length(source);
        cli_source_advance(source, end ? end : searched < MAX_WINDOW ? searched : MAX_WINDOW);
    }
    return SAKER_OK;
}

bool cli_source_would_wait(const cli_source *source) {
    const char *text = cli_source_text(source);
    size_t blank = strspn(text, " \t\n,;");
    if (source->ended || memchr(text + blank, '\n', cli_source_length(source) - blank))
        return false;
    return !is_readable(source, 0);
}

double cli_source_fraction(const cli_source *source) {
    if (!source->file_size || !source->bytes_decoded || source->bytes_read > source->file_size)
        return -1;
    double passed = 1 - (double)cli_source_length(source) / (double)source->bytes_decoded;
    return passed * (double)source->bytes_read / (double)source->file_size;
}
