/* Choosing among a repo's GGUF files by a tag, such as Q4_K_M. Sets of names are JSON objects. */
#ifndef HUB_GGUF_H
#define HUB_GGUF_H

#include "hub/cache.h"

/* Sets `*first` to the file that the snapshot's tag means among `names`, which is the first part
 * of a split model. It is borrowed from them. */
saker_status hub_gguf_choose(const hub_snapshot *snapshot, json_object *names, const char **first,
                             saker_error *error);

/* The name of a model's part, counted from 0; empty past the last. */
hub_path hub_gguf_part(const char *first, int number);

/* The tags among `names`, with ", " between them. */
hub_path hub_gguf_tags(json_object *names);

/* Adds the names of the GGUF files that the snapshot holds; if `whole`, only of those models that
 * it holds all parts of. */
saker_status hub_gguf_add_cached(const hub_snapshot *snapshot, bool whole, json_object *names,
                                 saker_error *error);

#endif
