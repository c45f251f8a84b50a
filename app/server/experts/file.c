#include "server/experts/file.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/fields.h"
#include "server/parse.h"

enum { MAX_LAYER = 1 << 16, MAX_LIST_BYTES = 400 };

static const double MIN_CONFIDENCE = 0.4, SWITCH_CONFIDENCE = 0.9;

static json_object *parse_copy(const char *text, size_t length, server_fault *fault) {
    server_text copy = {0};
    text_append(&copy, text, length);
    json_object *json = parse_json(&copy, "it", fault);
    text_free(&copy);
    return json;
}

/* A field of a schema may be called "experts" too, but its members are not all objects. This reads
 * as loosely as schemas are read, so that a stray comma is reported as such. */
bool experts_file_is_one(const char *text, size_t length) {
    server_fault fault = {0};
    json_tokener *tokener = json_tokener_new();
    if (!tokener)
        return false;
    server_field root = {.json = json_tokener_parse_ex(tokener, text, (int)length),
                         .fault = &fault};
    json_tokener_free(tokener);
    server_field experts = field_get(root, "experts");
    bool is_one = field_object(experts) && !field_get(experts, "choices").json;
    if (is_one) {
        json_object_object_foreach(experts.json, name, expert) {
            (void)name;
            is_one &= json_object_is_type(expert, json_type_object);
        }
    }
    json_object_put(root.json);
    return is_one;
}

/* A mistyped key would silently lose a setting. `known` has ", " around each. */
static void refuse_other_keys(server_field object, const char *known) {
    if (!field_object(object))
        return;
    json_object_object_foreach(object.json, key, unused) {
        (void)unused;
        char wanted[EXPERTS_MAX_NAME];
        snprintf(wanted, sizeof wanted, ", %s, ", key);
        if (!strstr(known, wanted) && !strchr("$_", key[0]))
            field_fail(field_get(object, key), "is not known; the keys there are %.*s",
                       (int)strlen(known) - 4, known + 2);
    }
}

/* An empty one counts as absent. */
static const char *read_optional(server_field object, const char *key) {
    const char *string = field_string(field_get(object, key), "");
    return *string ? string : NULL;
}

static char *read_path(server_field object, const char *key) {
    const char *path = read_optional(object, key);
    char *copy = path ? strdup(path) : NULL;
    if (path && !copy)
        fault_set_memory(object.fault);
    return copy;
}

static void check_name(server_field experts, const char *name) {
    bool is_plain = *name && strlen(name) <= EXPERTS_MAX_NAME;
    for (const char *at = name; *at; at++)
        is_plain &= (unsigned char)*at >= ' ' && *at != '\x7f';
    if (!is_plain)
        field_fail(experts, "must have names of 1 to %d bytes, without control characters",
                   EXPERTS_MAX_NAME);
    if (strcmp(name, "auto") == 0)
        field_fail(experts, "cannot have the name \"auto\", which asks for the router");
}

static expert_entry read_expert(server_field experts, const char *name) {
    check_name(experts, name);
    server_field expert = field_required(experts, name);
    refuse_other_keys(expert, ", description, system, adapter, model, skip, exit_layer, skip_to, ");
    expert_entry entry = {.name = name};
    entry.description = field_string(field_required(expert, "description"), "");
    entry.system = read_optional(expert, "system");
    entry.model = read_path(expert, "model");
    entry.adapter = read_path(expert, "adapter");
    entry.skip = read_path(expert, "skip");
    entry.exit_layer =
        (int32_t)field_integer(field_get(expert, "exit_layer"), 0, MAX_LAYER, SAKER_ANY_LAYER);
    entry.skip_to =
        (int32_t)field_integer(field_get(expert, "skip_to"), 0, MAX_LAYER, SAKER_ANY_LAYER);
    return entry;
}

static void read_experts(server_field experts, experts_file *file) {
    int count = field_object(experts) ? json_object_object_length(experts.json) : 0;
    if (count < 1 || count > EXPERTS_MAX_COUNT) {
        field_fail(experts, "must have from 1 to %d members", EXPERTS_MAX_COUNT);
        return;
    }
    file->experts = calloc((size_t)count, sizeof *file->experts);
    if (!file->experts) {
        fault_set_memory(experts.fault);
        return;
    }
    json_object_object_foreach(experts.json, name, unused) {
        (void)unused;
        file->experts[file->count++] = read_expert(experts, name);
    }
}

static void read_router(server_field router, experts_file *file) {
    refuse_other_keys(router, ", model, profile, min_confidence, switch_confidence, ");
    file->router_model = read_path(router, "model");
    file->router_profile = read_path(router, "profile");
    double least = field_number(field_get(router, "min_confidence"), 0, INFINITY, MIN_CONFIDENCE);
    file->min_confidence = least;
    file->switch_confidence = field_number(field_get(router, "switch_confidence"), least, INFINITY,
                                           fmax(least, SWITCH_CONFIDENCE));
}

static void read_default(server_field name, experts_file *file) {
    file->fallback = name.json ? experts_file_find(file, field_string(name, "")) : 0;
    if (file->fallback < file->count)
        return;
    server_text names = {0};
    experts_file_list(file, &names);
    field_fail(name, "must be one of the experts: %.*s", TEXT_ARGUMENTS(names));
    text_free(&names);
}

saker_status experts_file_parse(const char *text, size_t length, experts_file *file,
                                saker_error *error) {
    server_fault fault = {0};
    file->json = parse_copy(text, length, &fault);
    server_field root = {.json = file->json, .fault = &fault};
    if (!field_is(root, json_type_object))
        fault_set(&fault, 400, NULL, "it must be a JSON object");
    refuse_other_keys(root, ", router, default, experts, ");
    read_experts(field_required(root, "experts"), file);
    read_router(field_get(root, "router"), file);
    read_default(field_get(root, "default"), file);
    if (!fault.status)
        return saker_schema_check_keys(text, length, error);
    return fault_error(error, fault.status == 400 ? SAKER_ERROR_FORMAT : SAKER_ERROR_MEMORY, "%s",
                       fault.message);
}

void experts_file_free(experts_file *file) {
    for (size_t i = 0; i < file->count; i++) {
        free(file->experts[i].model);
        free(file->experts[i].adapter);
        free(file->experts[i].skip);
    }
    free(file->experts);
    free(file->router_model);
    free(file->router_profile);
    json_object_put(file->json);
}

size_t experts_file_find(const experts_file *file, const char *name) {
    size_t index = 0;
    while (index < file->count && strcmp(file->experts[index].name, name) != 0)
        index++;
    return index;
}

void experts_file_list(const experts_file *file, server_text *out) {
    size_t start = out->length, listed = 0;
    for (; listed < file->count && out->length - start + EXPERTS_MAX_NAME < MAX_LIST_BYTES;
         listed++)
        text_printf(out, "%s\"%s\"", listed ? ", " : "", file->experts[listed].name);
    if (listed < file->count)
        text_printf(out, " and %zu more", file->count - listed);
}

/* Asked for an "expert", a small model names the same one for nearly every text. */
saker_status experts_file_schema(const experts_file *file, saker_schema **schema,
                                 saker_error *error) {
    server_text json = {0};
    text_json(&json, "{'topic':{'description':'The topic of the text','choices':{");
    for (size_t i = 0; i < file->count; i++)
        text_json(&json, "%s:%s", file->experts[i].name, file->experts[i].description);
    text_json(&json, "}}}");
    saker_status status = json.failed ? fault_error_memory(error)
                                      : saker_schema_parse(json.data, json.length, schema, error);
    text_free(&json);
    return status;
}
