#include "hub/common.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { POLLS_PER_SECOND = 20 };

/* Messages quote what servers sent, which must not break the line or steer the terminal. */
static void format_line(char *line, size_t capacity, const char *format, va_list arguments) {
    vsnprintf(line, capacity, format, arguments);
    for (; *line; line++)
        if ((unsigned char)*line < ' ' || *line == '\x7f')
            *line = ' ';
}

void hub_record(saker_error *error, saker_status status, const char *format, ...) {
    if (!error)
        return;
    error->status = status;
    va_list arguments;
    va_start(arguments, format);
    format_line(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void hub_record_errno(saker_error *error, const char *verb, const char *path) {
    hub_record(error, SAKER_ERROR_IO, "cannot %s %s: %s", verb, path, strerror(errno));
}

void hub_notify(const hub_options *options, const char *format, ...) {
    if (!options->on_notice)
        return;
    char message[2 * sizeof(saker_error)];
    va_list arguments;
    va_start(arguments, format);
    format_line(message, sizeof message, format, arguments);
    va_end(arguments);
    options->on_notice(options->user, message);
}

hub_path hub_format(const char *format, ...) {
    hub_path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

const char *hub_setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

saker_status hub_locate(const char *name, const char *leaf, hub_path *path, saker_error *error) {
    if (hub_setting(name))
        *path = hub_format("%s", hub_setting(name));
    else if (hub_setting("HF_HOME"))
        *path = hub_format("%s/%s", hub_setting("HF_HOME"), leaf);
    else if (hub_setting("XDG_CACHE_HOME"))
        *path = hub_format("%s/huggingface/%s", hub_setting("XDG_CACHE_HOME"), leaf);
    else
        *path = hub_format("~/.cache/huggingface/%s", leaf);

    if (strncmp(path->text, "~/", 2) == 0) {
        if (!hub_setting("HOME"))
            return hub_fail(error, SAKER_ERROR_IO,
                            "cannot find the Hugging Face cache: set HOME or HF_HOME");
        *path = hub_format("%s%s", hub_setting("HOME"), path->text + 1);
    }
    if (strlen(path->text) > HUB_MAX_SETTING)
        return hub_fail(error, SAKER_ERROR_LIMIT, "the path for %s is longer than %d bytes", name,
                        HUB_MAX_SETTING);
    return SAKER_OK;
}

bool hub_read_text(const char *path, char *text, size_t capacity) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    size_t size = fread(text, 1, capacity - 1, file);
    fclose(file);
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    text[size] = '\0';
    return true;
}

bool hub_is_hash(const char *text, size_t digits) {
    return strspn(text, "0123456789abcdef") == digits && text[digits] == '\0';
}

json_object *hub_member(const json_object *object, const char *key, json_type type) {
    json_object *member = NULL;
    json_object_object_get_ex(object, key, &member);
    return json_object_is_type(member, type) ? member : NULL;
}

saker_status hub_wait(const hub_options *options, double seconds, saker_error *error) {
    for (int polls = (int)(seconds * POLLS_PER_SECOND);; polls--) {
        if (options->cancel && options->cancel(options->user))
            return hub_fail(error, SAKER_ERROR_CANCELLED, "the download was cancelled");
        if (polls <= 0)
            return SAKER_OK;
        nanosleep(&(struct timespec){.tv_nsec = 1000000000 / POLLS_PER_SECOND}, NULL);
    }
}
