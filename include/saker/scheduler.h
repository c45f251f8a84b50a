/* Many replies at once from one model, in shared steps, over a cache of their prefixes. */
#ifndef SAKER_SCHEDULER_H
#define SAKER_SCHEDULER_H

#include "saker/common.h"
#include "saker/generate.h"

typedef struct saker_scheduler saker_scheduler;

#endif
