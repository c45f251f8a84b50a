/* Saker runs open language models on this machine. This is the one header to include.
 *
 * Conventions:
 * - A call that can fail returns a saker_status and, if `error` is not NULL, says why in it.
 *   The library never prints, exits or aborts.
 * - An option struct starts with its own size, so that it can grow, and zero is the default of
 *   every other field: `saker_model_options options = {.size = sizeof options, .bits = 4};`
 *   A NULL pointer to options means all defaults.
 * - Pointers given to a call are borrowed for that call unless it says otherwise.
 * - Functions that free something accept NULL. */
#ifndef SAKER_SAKER_H
#define SAKER_SAKER_H

#include "saker/adapter.h"
#include "saker/common.h"
#include "saker/decide.h"
#include "saker/generate.h"
#include "saker/grammar.h"
#include "saker/memory.h"
#include "saker/model.h"
#include "saker/outline.h"
#include "saker/profile.h"
#include "saker/reply.h"
#include "saker/scheduler.h"
#include "saker/sequence.h"
#include "saker/skip.h"
#include "saker/tokenizer.h"

#endif
