#include "cli/origin.h"

#include <stdio.h>

#define REPO_PREFIX "/models--"
#define SNAPSHOTS "/snapshots/"

static const char *file_name(const cli_origin *origin) {
    const char *last_slash = strrchr(origin->path, '/');
    return last_slash ? last_slash + 1 : origin->path;
}

void cli_find_origin(const saker_cache_entry *entry, cli_origin *origin) {
    snprintf(origin->path, sizeof origin->path, "%s", *entry->source ? entry->source : entry->path);
    char *last_slash = strrchr(origin->path, '/');
    if (last_slash && strcmp(last_slash, "/tokenizer.json") == 0)
        *last_slash = '\0';

    char tag[HUB_MAX_TAG + 1];
    hub_gguf_tag(file_name(origin), tag);
    origin->repo[0] = '\0';
    for (const char *org = entry->source; (org = strstr(org, REPO_PREFIX));) {
        org += strlen(REPO_PREFIX);
        const char *separator = strstr(org, "--"), *end = org + strcspn(org, "/");
        if (separator && separator < end && strncmp(end, SNAPSHOTS, strlen(SNAPSHOTS)) == 0)
            snprintf(origin->repo, sizeof origin->repo, "%.*s/%.*s%s%s", (int)(separator - org),
                     org, (int)(end - separator - 2), separator + 2, *tag ? ":" : "", tag);
    }
}

bool cli_origin_is_repo(const cli_origin *origin, const char *id) {
    size_t size = strcspn(id, ":");
    return strcspn(origin->repo, ":") == size && strncmp(origin->repo, id, size) == 0 &&
           (!id[size] || hub_gguf_has_tag(file_name(origin), id + size + 1));
}
