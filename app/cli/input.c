#include "cli/input.h"

#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utf8proc.h>

#include "cli/interrupt.h"

enum { BLOCK_BYTES = 16384 };

/* UTF-32 is first, since one of its marks starts with one of UTF-16. */
static const cli_marked_encoding marked_encodings[] = {
    {"UTF-32LE", "\xFF\xFE\0\0", 4},
    {"UTF-32BE", "\0\0\xFE\xFF", 4},
    {"UTF-16LE", "\xFF\xFE", 2},
    {"UTF-16BE", "\xFE\xFF", 2},
};

saker_status cli_text_append(cli_text *text, const char *data, size_t length, const char *name,
                             saker_error *error) {
    if (length > CLI_MAX_INPUT_BYTES - text->length)
        return cli_fail(error, SAKER_ERROR_LIMIT, "%s: longer than the limit of %zu MiB", name,
                        CLI_MAX_INPUT_BYTES >> 20);
    if (text->length + length >= text->capacity) {
        size_t capacity = 2 * (text->length + length) + 1;
        char *grown = realloc(text->data, capacity);
        if (!grown)
            return cli_fail_memory(error);
        text->data = grown;
        text->capacity = capacity;
    }
    memcpy(text->data + text->length, data, length);
    text->length += length;
    text->data[text->length] = '\0';
    return SAKER_OK;
}

const cli_marked_encoding *cli_find_marked_encoding(const char *data, size_t length) {
    for (size_t i = 0; i < sizeof marked_encodings / sizeof *marked_encodings; i++) {
        const cli_marked_encoding *encoding = &marked_encodings[i];
        if (length >= encoding->mark_size && memcmp(data, encoding->mark, encoding->mark_size) == 0)
            return encoding;
    }
    return NULL;
}

saker_status cli_check_utf8(const char *data, size_t length, const char *name, saker_error *error) {
    const cli_marked_encoding *encoding = cli_find_marked_encoding(data, length);
    if (encoding)
        return cli_fail(error, SAKER_ERROR_FORMAT, "%s: is %s; convert it to UTF-8", name,
                        encoding->name);
    for (size_t at = 0, line = 1; at < length;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)data + at,
                                                 (utf8proc_ssize_t)(length - at), &point);
        if (size <= 0)
            return cli_fail(error, SAKER_ERROR_FORMAT,
                            "%s: not valid UTF-8 (byte 0x%02X in line %zu); convert it to UTF-8",
                            name, (unsigned char)data[at], line);
        at += (size_t)size;
        line += point == '\n';
    }
    return SAKER_OK;
}

static saker_status convert(const cli_marked_encoding *encoding, const char *name, cli_text *text,
                            saker_error *error) {
    iconv_t converter = iconv_open("UTF-8", encoding->name);
    if ((intptr_t)converter == -1)
        return cli_fail(error, SAKER_ERROR_UNSUPPORTED, "%s: this system cannot read %s", name,
                        encoding->name);
    cli_text source = *text;
    *text = (cli_text){0};
    char *from = source.data + encoding->mark_size;
    size_t left = source.length - encoding->mark_size;
    saker_status status;
    do {
        char block[BLOCK_BYTES], *to = block;
        size_t room = sizeof block;
        if (iconv(converter, &from, &left, &to, &room) == (size_t)-1 && errno != E2BIG)
            status = cli_fail(error, SAKER_ERROR_FORMAT, "%s: not valid %s at byte %zu", name,
                              encoding->name, source.length - left);
        else
            status = cli_text_append(text, block, sizeof block - room, name, error);
    } while (status == SAKER_OK && left > 0);
    iconv_close(converter);
    free(source.data);
    return status;
}

static saker_status read_all(int file, const char *name, cli_text *text, saker_error *error) {
    for (;;) {
        CLI_TRY(cli_check_interrupt(error));
        char block[BLOCK_BYTES];
        cli_begin_wait();
        ssize_t size = read(file, block, sizeof block);
        cli_end_wait();
        if (size < 0 && errno == EINTR)
            continue;
        if (size < 0)
            return cli_fail_errno(error, name);
        CLI_TRY(cli_text_append(text, block, (size_t)size, name, error));
        if (size == 0)
            return SAKER_OK;
    }
}

bool cli_is_standard_input(const char *path) {
    return path && strcmp(path, "-") == 0;
}

const char *cli_input_name(const char *path) {
    return cli_is_standard_input(path) ? "standard input" : path;
}

static bool find_regular_file(const char *path, int stream, struct stat *info) {
    int failed = cli_is_standard_input(path) ? fstat(stream, info) : stat(path, info);
    return !failed && S_ISREG(info->st_mode);
}

bool cli_is_same_file(const char *input, const char *output) {
    struct stat a, b;
    return input && find_regular_file(input, STDIN_FILENO, &a) &&
           find_regular_file(output ? output : "-", STDOUT_FILENO, &b) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

saker_status cli_read_text(const char *path, cli_text *text, saker_error *error) {
    const char *name = cli_input_name(path);
    int file = cli_is_standard_input(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    if (file < 0)
        return cli_fail_errno(error, name);
    saker_status status = read_all(file, name, text, error);
    close(file);
    CLI_TRY(status);
    const cli_marked_encoding *encoding = cli_find_marked_encoding(text->data, text->length);
    return encoding ? convert(encoding, name, text, error)
                    : cli_check_utf8(text->data, text->length, name, error);
}

bool cli_has_bom(const cli_text *text) {
    return strncmp(text->data, CLI_UTF8_BOM, strlen(CLI_UTF8_BOM)) == 0;
}

void cli_drop_bom(cli_text *text) {
    if (cli_has_bom(text)) {
        text->length -= strlen(CLI_UTF8_BOM);
        memmove(text->data, text->data + strlen(CLI_UTF8_BOM), text->length + 1);
    }
}

saker_status cli_clean_text(cli_text *text, const char *name, saker_error *error) {
    if (memchr(text->data, '\0', text->length))
        return cli_fail(error, SAKER_ERROR_FORMAT,
                        "%s: holds NUL bytes, so it is binary or unmarked UTF-16; "
                        "convert it to UTF-8",
                        name);
    cli_drop_bom(text);
    char *to = text->data;
    for (const char *from = text->data; *from; from++) {
        if (from[0] != '\r')
            *to++ = *from;
        else if (from[1] != '\n')
            *to++ = '\n';
    }
    *to = '\0';
    text->length = (size_t)(to - text->data);
    return SAKER_OK;
}

saker_status cli_read_piped_text(bool raw, cli_text *text, saker_error *error) {
    CLI_TRY(cli_read_text("-", text, error));
    CLI_TRY(cli_clean_text(text, cli_input_name("-"), error));
    while (!raw && text->length && text->data[text->length - 1] == '\n')
        text->data[--text->length] = '\0';
    return SAKER_OK;
}
