/* Which model a packed file in the cache was made from. It goes by the source's path alone, so it
 * still works after that has been deleted. */
#ifndef CLI_ORIGIN_H
#define CLI_ORIGIN_H

#include <limits.h>

#include "cli/failure.h"
#include "hub/hub.h"

typedef struct cli_origin {
    char path[PATH_MAX]; /* the model's folder or file; the packed file itself if it is damaged */
    char repo[512];      /* org/name[:tag] if that is in a Hugging Face cache, else "" */
} cli_origin;

void cli_find_origin(const saker_cache_entry *entry, cli_origin *origin);

/* Whether the origin is the repo org/name, or that GGUF file of it for org/name:tag. */
bool cli_origin_is_repo(const cli_origin *origin, const char *id);

#endif
