#include "cli/origin.h"

#include <stdio.h>

#define REPO_PREFIX "/models--"
#define SNAPSHOTS "/snapshots/"

cli_repo_id cli_origin(const saker_cache_entry *entry) {
    cli_repo_id id = {""};
    for (const char *org = entry->source; (org = strstr(org, REPO_PREFIX));) {
        org += strlen(REPO_PREFIX);
        const char *separator = strstr(org, "--"), *end = org + strcspn(org, "/");
        if (separator && separator < end && strncmp(end, SNAPSHOTS, strlen(SNAPSHOTS)) == 0)
            snprintf(id.text, sizeof id.text, "%.*s/%.*s", (int)(separator - org), org,
                     (int)(end - separator - 2), separator + 2);
    }
    return id;
}
