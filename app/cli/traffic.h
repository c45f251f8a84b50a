/* The figures of experts that stream from disk. For other models these add and note nothing. */
#ifndef CLI_TRAFFIC_H
#define CLI_TRAFFIC_H

#include "cli/object.h"

saker_memory_info cli_memory_now(const saker_model *model);

/* The same, with only the traffic since `before`. */
saker_memory_info cli_memory_since(const saker_model *model, const saker_memory_info *before);

/* As "experts". */
void cli_add_traffic(cli_object *result, const saker_memory_info *memory);
void cli_note_traffic(const saker_memory_info *memory);

#endif
