#include "hub/gguf.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define EXTENSION ".gguf"
#define DIGITS "0123456789"

/* A file's name, taken apart: <folders>/<stem>[-00001-of-00003].gguf */
typedef struct gguf_name {
    char stem[HUB_MAX_NAME + 1]; /* empty if the file is no model */
    int part, parts;             /* counted from 1 */
    int prefix_size;             /* of the folders and the stem */
} gguf_name;

/* Names come from the hub, and become paths that must stay inside the snapshot. */
static bool is_safe(const char *name) {
    return strlen(name) <= HUB_MAX_NAME && !strchr("./", name[0]) && !strstr(name, "/.") &&
           !strstr(name, "//") && !strchr(name, '\\');
}

/* Image encoders and importance matrices are GGUF files too. */
static bool is_companion(const char *stem) {
    for (const char *rest = stem; *rest; rest++)
        if (strncasecmp(rest, "mmproj", strlen("mmproj")) == 0)
            return true;
    return strncasecmp(stem, "imatrix", strlen("imatrix")) == 0;
}

static gguf_name parse(const char *name) {
    enum { NUMBER_SIZE = 5, SPLIT_SIZE = sizeof "-00001-of-00003" - 1 };
    gguf_name parsed = {.part = 1, .parts = 1};
    const char *slash = strrchr(name, '/'), *stem = slash ? slash + 1 : name;
    const char *end = strrchr(stem, '.');
    if (!is_safe(name) || !end || strcmp(end, EXTENSION) != 0 || is_companion(stem))
        return parsed;
    const char *split = end - stem > SPLIT_SIZE ? end - SPLIT_SIZE : "";
    if (split[0] == '-' && strspn(split + 1, DIGITS) == NUMBER_SIZE &&
        strncmp(split + 1 + NUMBER_SIZE, "-of-", strlen("-of-")) == 0 &&
        strspn(end - NUMBER_SIZE, DIGITS) == NUMBER_SIZE) {
        parsed.part = (int)strtol(split + 1, NULL, 10);
        parsed.parts = (int)strtol(end - NUMBER_SIZE, NULL, 10);
        end = split;
    }
    if (parsed.part <= parsed.parts)
        memcpy(parsed.stem, stem, (size_t)(end - stem));
    parsed.prefix_size = (int)(end - name);
    return parsed;
}

static bool starts_with_type(const char *word) {
    static const char *const starts[] = {"Q", "IQ", "TQ", "F", "BF", "FP", "MXFP", "NVFP"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (strncasecmp(word, starts[i], strlen(starts[i])) == 0 &&
            strspn(word + strlen(starts[i]), DIGITS) > 0)
            return true;
    return false;
}

void hub_gguf_tag(const char *name, char tag[HUB_MAX_TAG + 1]) {
    gguf_name parsed = parse(name);
    const char *stem = parsed.stem, *start = stem;
    size_t size = strlen(stem);
    for (const char *word = stem; *word; word++)
        if ((word == stem || strchr("-._", word[-1])) && starts_with_type(word)) {
            /* "UD-" marks another recipe for the same type, and repos hold both. */
            start = word - stem >= 3 && strncmp(word - 3, "UD-", 3) == 0 ? word - 3 : word;
            size = (size_t)(word - start) + strcspn(word, "-.");
        }
    memcpy(tag, start, size);
    tag[size] = '\0';
}

bool hub_gguf_has_tag(const char *name, const char *tag) {
    char own[HUB_MAX_TAG + 1];
    hub_gguf_tag(name, own);
    return *own && (strcasecmp(own, tag) == 0 || strcasecmp(parse(name).stem, tag) == 0);
}

hub_path hub_gguf_part(const char *first, int number) {
    gguf_name parsed = parse(first);
    if (number == 0 || number >= parsed.parts)
        return hub_format("%s", number == 0 ? first : "");
    return hub_format("%.*s-%05d-of-%05d" EXTENSION, parsed.prefix_size, first, number + 1,
                      parsed.parts);
}

hub_path hub_gguf_tags(json_object *names) {
    hub_path list = {""};
    json_object_object_foreach(names, name, unused) {
        (void)unused;
        char tag[HUB_MAX_TAG + 1];
        hub_gguf_tag(name, tag);
        if (*tag && !strstr(hub_format(", %s,", list.text).text, hub_format(", %s,", tag).text))
            list = hub_format("%s%s%s", list.text, *list.text ? ", " : "", tag);
    }
    return list;
}

saker_status hub_gguf_choose(const hub_snapshot *snapshot, json_object *names, const char **first,
                             saker_error *error) {
    *first = NULL;
    json_object_object_foreach(names, name, unused) {
        (void)unused;
        gguf_name parsed = parse(name);
        if (parsed.part != 1 || !hub_gguf_has_tag(name, snapshot->tag))
            continue;
        if (*first && strcmp(parse(*first).stem, parsed.stem) != 0)
            return hub_fail(error, SAKER_ERROR_ARGUMENT,
                            "%s has several files for :%s; choose one, as in :%s or :%s",
                            snapshot->id, snapshot->tag, parse(*first).stem, parsed.stem);
        if (!*first || strlen(name) < strlen(*first)) /* a whole file before its split copy */
            *first = name;
    }
    if (*first)
        return SAKER_OK;
    hub_path tags = hub_gguf_tags(names);
    return hub_fail(error, SAKER_ERROR_IO, "%s has no GGUF file for :%s%s%s", snapshot->id,
                    snapshot->tag, *tags.text ? "; it has " : ", nor any other", tags.text);
}

static bool holds_all_parts(const hub_snapshot *snapshot, const char *first) {
    hub_path part;
    for (int number = 0; *(part = hub_gguf_part(first, number)).text; number++)
        if (hub_file_size(hub_snapshot_file(snapshot, part.text).text) < 0)
            return false;
    return true;
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

saker_status hub_gguf_add_cached(const hub_snapshot *snapshot, bool whole, json_object *names,
                                 saker_error *error) {
    hub_path folder = hub_snapshot_folder(snapshot);
    FTS *tree = fts_open((char *[]){folder.text, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    if (!tree)
        return hub_fail_errno(error, "read", folder.text);
    saker_status status = SAKER_OK;
    for (const FTSENT *entry; status == SAKER_OK && (entry = fts_read(tree));) {
        if (entry->fts_level == 0 || hub_file_size(entry->fts_path) < 0)
            continue;
        const char *name = entry->fts_path + strlen(folder.text) + 1;
        gguf_name parsed = parse(name);
        if (*parsed.stem && (!whole || (parsed.part == 1 && holds_all_parts(snapshot, name))) &&
            json_object_object_add(names, name, NULL) != 0)
            status = hub_fail_memory(error);
    }
    fts_close(tree);
    return status;
}
