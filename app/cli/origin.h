/* Which repo a packed file in the cache was made from. */
#ifndef CLI_ORIGIN_H
#define CLI_ORIGIN_H

#include "cli/failure.h"

typedef struct cli_repo_id {
    char text[256];
} cli_repo_id;

/* Gives org/name if the entry's source lies in a snapshot of the Hugging Face cache, else "".
 * It goes by the path alone, so it still works after another tool has deleted the repo. */
cli_repo_id cli_origin(const saker_cache_entry *entry);

#endif
