/* A model that answers requests: the main one, or that of some experts. */
#ifndef SERVER_SERVED_H
#define SERVER_SERVED_H

#include "saker/saker.h"

/* Starts as {0}, and is constant once it has started. */
typedef struct served_model {
    const saker_model *model;
    const saker_tokenizer *tokenizer;
    saker_tokenizer_info tokenizer_info;
    int32_t vocabulary;
    saker_scheduler *scheduler;
    size_t max_context;
    size_t max_replies; /* running and waiting */
} served_model;

/* Runs a first step and makes the scheduler. Borrows the model. */
saker_status served_start(served_model *served, saker_model *model,
                          const saker_scheduler_options *options, saker_error *error);

/* No request may be under way. Does nothing to one that never started. */
void served_stop(served_model *served);

saker_scheduler_info served_figures(const served_model *served);

/* Adds all but the limits on counts and on the disk, which all models share. */
void served_add_figures(saker_scheduler_info *sum, const saker_scheduler_info *more);

#endif
