/* Reading the parts of a tokenizer.json pipeline. Strings are borrowed from the JSON. */
#ifndef SK_TEXT_TOKENIZER_COMPONENT_H
#define SK_TEXT_TOKENIZER_COMPONENT_H

#include "base/json.h"
#include "text/tokenizer/regex.h"

enum { SK_MAX_COMPONENTS = 32 }; /* in each stage of the pipeline */

typedef saker_status sk_component_reader(void *stage, const char *type, json_object *component,
                                         saker_error *error);

/* Calls `read` on the member `key`, if there is one. A Sequence is replaced by the components in
 * its `list_key`. Errors start with the key and the type. */
saker_status sk_components_read(json_object *pipeline, const char *key, const char *list_key,
                                sk_component_reader *read, void *stage, saker_error *error);

#define sk_component_unknown(error) sk_fail(error, SAKER_ERROR_UNSUPPORTED, "not supported")

/* These fail if the member is absent. A NUL follows the text. */
saker_status sk_component_text(json_object *object, const char *key, sk_bytes *text,
                               saker_error *error);
saker_status sk_component_list(json_object *object, const char *key, json_object **list,
                               saker_error *error);

/* Compiles the member "pattern", which holds a "String" or a "Regex". */
saker_status sk_component_pattern(json_object *component, sk_regex *regex, saker_error *error);

/* Sets `*index` to the member's place in `names`, which ends with NULL, unless it is absent. */
saker_status sk_component_choice(json_object *component, const char *key, const char *const *names,
                                 int *index, saker_error *error);

/* The settings that the pre-tokenizer and the decoder of this name share. */
typedef struct sk_metaspace {
    sk_bytes replacement; /* one character, which stands for a space */
    enum { SK_PREPEND_ALWAYS, SK_PREPEND_FIRST, SK_PREPEND_NEVER } prepend;
} sk_metaspace;

saker_status sk_component_metaspace(json_object *component, sk_metaspace *metaspace,
                                    saker_error *error);

/* The bytes of a JSON string, which may include NULs. */
static inline sk_bytes sk_component_bytes(json_object *string) {
    return (sk_bytes){json_object_get_string(string), (size_t)json_object_get_string_len(string)};
}

#endif
