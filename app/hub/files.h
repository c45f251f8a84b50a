/* Which files of a repo Saker needs, and whether a snapshot holds them. */
#ifndef HUB_FILES_H
#define HUB_FILES_H

#include "hub/cache.h"

#define HUB_CONFIG_FILE "config.json"
#define HUB_TOKENIZER_FILE "tokenizer.json"
#define HUB_WEIGHTS_FILE "model.safetensors"
#define HUB_INDEX_FILE "model.safetensors.index.json"
#define HUB_ADAPTER_CONFIG_FILE "adapter_config.json"
#define HUB_PEFT_FILE "adapter_model.safetensors"
#define HUB_MLX_ADAPTER_FILE "adapters.safetensors"

/* The name of one of the files beside the weights; NULL past the last. A repo may lack any. */
const char *hub_small_file(hub_files files, size_t index);

/* Adds the shards that the snapshot's index lists to the keys of the JSON object `names`. */
saker_status hub_add_shards(const hub_snapshot *snapshot, json_object *names, saker_error *error);

bool hub_has_weights(const hub_snapshot *snapshot);

/* The path of the GGUF file that the snapshot's tag means; empty unless the snapshot holds it.
 * For weights it must hold all parts, and for the rest the first is enough. */
hub_path hub_tagged_file(const hub_snapshot *snapshot, hub_files files);

/* Whether the snapshot holds the files that nothing works without. */
bool hub_is_usable(const hub_snapshot *snapshot, hub_files files);

/* A small file that the snapshot lacks although the repo may have it, or NULL. */
const char *hub_doubtful_file(const hub_snapshot *snapshot, hub_files files);

#endif
