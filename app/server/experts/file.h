/* The experts file, as docs/experts.md describes it. */
#ifndef SERVER_EXPERTS_FILE_H
#define SERVER_EXPERTS_FILE_H

#include <json.h>

#include "server/text.h"

enum { EXPERTS_MAX_COUNT = 1024, EXPERTS_MAX_NAME = 64 };

/* The paths here and below are NULL if absent. Whoever has read the file replaces them, with
 * malloc and free, by those of the files on this machine. */
typedef struct expert_entry {
    const char *name, *description;
    const char *system; /* or NULL */
    char *model, *adapter, *skip;
    int32_t exit_layer, skip_to; /* SAKER_ANY_LAYER if absent */
} expert_entry;

/* Starts as {0}. */
typedef struct experts_file {
    json_object *json; /* holds the strings */
    char *router_model, *router_profile;
    double min_confidence, switch_confidence;
    expert_entry *experts; /* [count], at least one */
    size_t count;
    size_t fallback; /* the default expert */
} experts_file;

/* Whether some JSON is meant as an experts file, rather than as a schema. */
bool experts_file_is_one(const char *text, size_t length);

/* Free the file even if this fails. The message names the field, but not the file. */
saker_status experts_file_parse(const char *text, size_t length, experts_file *file,
                                saker_error *error);
void experts_file_free(experts_file *file);

/* The index of an expert, or `file->count`. */
size_t experts_file_find(const experts_file *file, const char *name);

/* Writes the names as a list for a message, leaving out those that would not fit it. */
void experts_file_list(const experts_file *file, server_text *out);

/* The router's schema: the field "topic", whose choices are the experts. */
saker_status experts_file_schema(const experts_file *file, saker_schema **schema,
                                 saker_error *error);

#endif
