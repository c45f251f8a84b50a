/* How a model's memory budget is divided, and what its experts cost if they stream from disk. */
#ifndef SAKER_MEMORY_H
#define SAKER_MEMORY_H

#include "saker/model.h"

/* Totals since the model was loaded. */
typedef struct saker_expert_traffic {
    uint64_t steps, tokens;
    uint64_t hits, misses; /* an expert counts once a step, however many tokens chose it */
    uint64_t read_bytes;
    double stall_seconds; /* in which a step had nothing to compute until a read ended */
} saker_expert_traffic;

typedef struct saker_memory_info {
    size_t size;
    uint64_t budget_bytes;       /* the option `memory_bytes`, or what stands in for it */
    uint64_t least_bytes;        /* the smallest budget that works */
    uint64_t whole_bytes;        /* the smallest in which nothing streams */
    uint64_t state_bytes;        /* the budget's share for sequences */
    uint64_t expert_bytes;       /* of all routed experts, which are part of the weights */
    uint64_t expert_cache_bytes; /* the share for those; 0 if nothing streams */
    int32_t prompt_rows;         /* the most tokens of a prompt that go into one step */
    bool direct_io;              /* reads bypass the system's cache */
    saker_expert_traffic prefill, decode;
} saker_memory_info;

/* Fills `info`, whose size the caller has set. Waits for no step. */
SAKER_API void saker_model_describe_memory(const saker_model *model, saker_memory_info *info);

#endif
