#include "cli/saved_chat.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/output.h"
#include "cli/replace.h"
#include "common/hash.h"

#define FORMAT "saker conversation"
enum { VERSION = 1 };

typedef struct checksum {
    char text[17];
} checksum;

/* Over the string and the NUL after it. */
static uint64_t hash_json_string(uint64_t hash, json_object *string) {
    return hash_bytes(hash, json_object_get_string(string),
                      (size_t)json_object_get_string_len(string) + 1);
}

static checksum checksum_of(json_object *content) {
    uint64_t hash = HASH_START;
    bool raw = json_object_is_type(content, json_type_string);
    if (raw)
        hash = hash_json_string(hash, content);
    for (size_t i = 0; !raw && i < json_object_array_length(content); i++) {
        json_object *message = json_object_array_get_idx(content, i);
        hash = hash_json_string(hash, json_object_object_get(message, "role"));
        hash = hash_json_string(hash, json_object_object_get(message, "content"));
    }
    checksum sum;
    snprintf(sum.text, sizeof sum.text, "%016" PRIx64, hash);
    return sum;
}

/* NULL unless `object` has a member of that name and type. */
static json_object *member(json_object *object, const char *key, json_type type) {
    json_object *value = json_object_object_get(object, key);
    return json_object_is_type(value, type) ? value : NULL;
}

static bool says(json_object *object, const char *key, const char *text) {
    json_object *value = member(object, key, json_type_string);
    return value && strcmp(json_object_get_string(value), text) == 0;
}

static saker_status parse(const cli_text *text, json_object **document, saker_error *error) {
    json_tokener *tokener = json_tokener_new();
    if (!tokener)
        return cli_fail_memory(error);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    *document = json_tokener_parse_ex(tokener, text->data, (int)text->length + 1);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (fault == json_tokener_success && end >= text->length)
        return SAKER_OK;
    return cli_fail(error, SAKER_ERROR_FORMAT, "its JSON breaks at byte %zu", end);
}

/* Saving writes four members, and must lose no other. */
static saker_status check_members(json_object *document, saker_error *error) {
    const char *content = member(document, "messages", json_type_array) ? "messages" : "text";
    json_object_object_foreach(document, key, value) {
        (void)value;
        if (strcmp(key, "format") != 0 && strcmp(key, "version") != 0 &&
            strcmp(key, "checksum") != 0 && strcmp(key, content) != 0)
            return cli_fail(error, SAKER_ERROR_FORMAT, "its \"%s\" would be lost", key);
    }
    return SAKER_OK;
}

static saker_status find_content(json_object *document, json_object **content, saker_error *error) {
    json_object *version = member(document, "version", json_type_int);
    if (!says(document, "format", FORMAT) || !version)
        return cli_fail(error, SAKER_ERROR_FORMAT,
                        "it lacks the \"format\" and \"version\" of one");
    int64_t number = json_object_get_int64(version);
    if (number < 1 || number > VERSION)
        return cli_fail(error, SAKER_ERROR_UNSUPPORTED,
                        "its version is %" PRId64 ", and the latest known is %d", number, VERSION);
    *content = member(document, "text", json_type_string);
    if (*content)
        return SAKER_OK;
    *content = member(document, "messages", json_type_array);
    if (!*content)
        return cli_fail(error, SAKER_ERROR_FORMAT, "it has no list of \"messages\"");
    for (size_t i = 0; i < json_object_array_length(*content); i++) {
        json_object *message = json_object_array_get_idx(*content, i);
        if (!member(message, "role", json_type_string) ||
            !member(message, "content", json_type_string))
            return cli_fail(error, SAKER_ERROR_FORMAT,
                            "message %zu needs the strings \"role\" and \"content\"", i + 1);
    }
    return SAKER_OK;
}

static saker_status decode(const char *path, const cli_text *text, json_object **content,
                           saker_error *error) {
    json_object *document = NULL, *found = NULL;
    saker_status status = parse(text, &document, error);
    if (status == SAKER_OK)
        status = find_content(document, &found, error);
    if (status == SAKER_OK)
        status = check_members(document, error);
    if (status == SAKER_OK) {
        *content = json_object_get(found);
        if (!says(document, "checksum", checksum_of(found).text))
            cli_note("note: %s was edited or damaged, and is used as it now reads", path);
    } else {
        cli_set_message(error, "%s is not a conversation that this Saker can resume: %s", path,
                        error->message);
    }
    json_object_put(document);
    return status;
}

saker_status cli_read_saved_chat(const char *path, json_object **content, saker_error *error) {
    *content = NULL;
    cli_text text = {0};
    saker_status status = cli_read_text(path, &text, error);
    if (status == SAKER_OK && text.length) {
        cli_drop_bom(&text);
        status = decode(path, &text, content, error);
    }
    free(text.data);
    return status;
}

static saker_status write_text(const char *path, const char *text, saker_error *error) {
    if (strlen(text) >= CLI_MAX_INPUT_BYTES)
        return cli_fail(error, SAKER_ERROR_LIMIT, "%s would be over the limit of %zu bytes", path,
                        CLI_MAX_INPUT_BYTES);
    bool is_new = access(path, F_OK) != 0 && errno == ENOENT;
    cli_replacement output;
    CLI_TRY(cli_replacement_open(&output, path, error));
    if (is_new)
        (void)fchmod(fileno(output.file), S_IRUSR | S_IWUSR); /* not all file systems keep modes */
    bool written = fprintf(output.file, "%s\n", text) >= 0;
    return cli_replacement_close(&output, written ? SAKER_OK : cli_fail_errno(error, path), error);
}

saker_status cli_write_saved_chat(const char *path, json_object *content, saker_error *error) {
    cli_object document = {0};
    cli_add_text(&document, "format", FORMAT);
    cli_add_count(&document, "version", VERSION);
    cli_add_text(&document, "checksum", checksum_of(content).text);
    cli_add_object(&document, json_object_is_type(content, json_type_string) ? "text" : "messages",
                   &(cli_object){.json = json_object_get(content)});
    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    const char *text =
        document.failed ? NULL : json_object_to_json_string_ext(document.json, style);
    saker_status status = text ? write_text(path, text, error) : cli_fail_memory(error);
    cli_object_free(&document);
    return status;
}
