#include "cli/table/jsonl.h"

#include "cli/table/labels.h"
#include "server/parse.h"

#define DIGITS "0123456789"

enum { MAX_EXACT_DIGITS = 18 };

/* The length of the JSON number that starts `text`, or 0. */
static size_t number_length(const char *text) {
    const char *at = text + (*text == '-');
    size_t digits = *at == '0' ? 1 : strspn(at, DIGITS);
    at += digits;
    if (digits && *at == '.') {
        digits = strspn(++at, DIGITS);
        at += digits;
    }
    if (digits && (*at == 'e' || *at == 'E')) {
        at += 1 + (at[1] == '+' || at[1] == '-');
        digits = strspn(at, DIGITS);
        at += digits;
    }
    return digits ? (size_t)(at - text) : 0;
}

/* With its quotes. `text` ends with a NUL. */
static size_t string_length(const char *text) {
    size_t length = 1;
    while (text[length] && text[length] != '"')
        length += 1 + (text[length] == '\\' && text[length + 1]);
    return length + (text[length] == '"');
}

/* json-c lets "1." through, and clamps whole numbers to 64 bits. So numbers are checked here, and
 * long ones, such as ids, reach it as strings. */
static void copy_for_parser(cli_cell line, server_text *copy, server_fault *fault) {
    for (const char *at = line.text; at < line.text + line.length;) {
        bool is_number = *at && strchr("-" DIGITS, *at);
        size_t length = is_number ? strspn(at, "+-.eE" DIGITS) : *at == '"' ? string_length(at) : 1;
        if (is_number && number_length(at) != length)
            fault_set(fault, 400, NULL, "it is not valid JSON: a malformed number at byte %zu",
                      (size_t)(at - line.text));
        bool quoted = is_number && length > MAX_EXACT_DIGITS && strspn(at, "-" DIGITS) == length &&
                      at[length + strspn(at + length, " \t")] != ':';
        text_append(copy, "\"", quoted);
        text_append(copy, at, length);
        text_append(copy, "\"", quoted);
        at += length;
    }
}

saker_status cli_parse_json_line(cli_cell line, json_object **object, server_fault *fault,
                                 saker_error *error) {
    server_text copy = {0};
    if (line.text[0] == '{')
        copy_for_parser(line, &copy, fault);
    else
        fault_set(fault, 400, NULL, "it is not a JSON object");
    *object = fault->status || copy.failed ? NULL : parse_json(&copy, "it", fault);
    text_free(&copy);
    return *object || fault->status == 400 ? SAKER_OK : cli_fail_memory(error);
}

bool cli_find_member(json_object *object, const char *name, json_object **member) {
    if (json_object_object_get_ex(object, name, member))
        return true;
    json_object_object_foreach(object, key, value) {
        if (cli_same_name(cli_cell_of(key), name)) {
            *member = value;
            return true;
        }
    }
    return false;
}

saker_status cli_json_cell(json_object *value, cli_cell *cell, saker_error *error) {
    int style = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    if (!value)
        *cell = cli_cell_of("");
    else if (json_object_is_type(value, json_type_string))
        *cell = cli_cell_of(json_object_get_string(value));
    else
        cell->text = json_object_to_json_string_length(value, style, &cell->length);
    return cell->text ? SAKER_OK : cli_fail_memory(error);
}
