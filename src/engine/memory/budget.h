/* What a model needs in memory, and how a budget is divided. */
#ifndef SK_ENGINE_MEMORY_BUDGET_H
#define SK_ENGINE_MEMORY_BUDGET_H

#include "engine/model.h"

/* In bytes. */
typedef struct sk_needs {
    uint64_t fixed;   /* the program, the tokenizer, and all weights but the routed experts */
    uint64_t state;   /* of one sequence with a full default window */
    uint64_t row;     /* a step's scratch memory for each of its rows */
    uint64_t experts; /* all together */
    uint64_t largest_expert;
} sk_needs;

/* Goes by the types and shapes of the weights, and reads none. */
sk_needs sk_model_needs(const saker_model *model);

/* The budget that `options` give, or else most of what is free, on the model's GPU too. */
uint64_t sk_choose_budget(const saker_model *model, const saker_model_options *options);

/* A budget that is too small is divided as the least would be. */
saker_memory_info sk_divide_budget(const sk_needs *needs, uint64_t budget);

#endif
