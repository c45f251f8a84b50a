/* What the parts of the hub client share: errors, paths, the environment and callbacks. */
#ifndef HUB_COMMON_H
#define HUB_COMMON_H

#include <json-c/json.h>

#include "hub/hub.h"

#define HUB_PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

/* Returns from the enclosing function if `call` fails. */
#define HUB_TRY(call)                                                                              \
    do {                                                                                           \
        saker_status outcome = (call);                                                             \
        if (outcome != SAKER_OK)                                                                   \
            return outcome;                                                                        \
    } while (0)

/* Each records a one-line message in `error`, which may be NULL, and yields the status. */
#define hub_fail(error, status, ...) (hub_record(error, status, __VA_ARGS__), (status))
#define hub_fail_memory(error) hub_fail(error, SAKER_ERROR_MEMORY, "out of memory")
#define hub_fail_errno(error, verb, path) (hub_record_errno(error, verb, path), SAKER_ERROR_IO)

void hub_record(saker_error *error, saker_status status, const char *format, ...) HUB_PRINTF(3);
void hub_record_errno(saker_error *error, const char *verb, const char *path);

enum {
    HUB_MAX_SETTING = 1024, /* bytes of a folder or address from the environment */
    HUB_MAX_NAME = 255,     /* bytes of a repo id, a revision or a file name */
    HUB_SHA1_DIGITS = 40,
    HUB_SHA256_DIGITS = 64,
};

/* A path or an address, passed by value. Any made of a setting and a few names fits. */
typedef struct hub_path {
    char text[4096];
} hub_path;

hub_path hub_format(const char *format, ...) HUB_PRINTF(1);

/* A variable of the environment; NULL if it is unset or empty. */
const char *hub_setting(const char *name);

/* Where the variable `name` points, or else `leaf` in the Hugging Face home folder. */
saker_status hub_locate(const char *name, const char *leaf, hub_path *path, saker_error *error);

/* Reads the start of a text file without the white space at its end. */
bool hub_read_text(const char *path, char *text, size_t capacity);

/* Whether `text` is exactly `digits` lower-case hexadecimal digits. */
bool hub_is_hash(const char *text, size_t digits);

/* Borrows a member of a JSON object. NULL unless it is there and has that type. */
json_object *hub_member(const json_object *object, const char *key, json_type type);

void hub_notify(const hub_options *options, const char *format, ...) HUB_PRINTF(2);

/* Sleeps, and fails as soon as the caller cancels. With 0 seconds it only polls. */
saker_status hub_wait(const hub_options *options, double seconds, saker_error *error);

#endif
