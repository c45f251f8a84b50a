/* One reply as a state machine that never steps by itself, so that a loop can drive one and a
 * scheduler many:
 *
 *     create, attach
 *     until it is finished: plan, maybe draft, saker_step, advance
 *     take the result, free
 *
 * The reply does not depend on the row budgets, on the drafts, nor on what the sequence held. One
 * thread at a time may use a generator. Callbacks run inside `draft`, `advance` and `cancel`;
 * polling the options' `cancel` is left to the driver. After a call has failed, a generator can
 * only be freed. */
#ifndef SK_ENGINE_GENERATOR_H
#define SK_ENGINE_GENERATOR_H

#include "saker/generate.h"

#include "decode/pacing.h"

enum { SK_DEFAULT_REWIND_TOKENS = 256 };

typedef struct sk_generator sk_generator;

/* Checks and copies the prompt and the caller's options, with all that they point to but the
 * grammar. It takes no lock of the model, so any thread may call it while steps run. */
saker_status sk_generator_create(const saker_model *model, const saker_token *prompt, size_t count,
                                 const saker_generate_options *options, sk_generator **generator,
                                 saker_error *error);
void sk_generator_free(sk_generator *generator);

/* The options at full size. Only their numbers, callbacks and `user` may be used. */
const saker_generate_options *sk_generator_options(const sk_generator *generator);

/* The start of the prompt and the reply that a sequence may usefully hold. Before the first step
 * that is the prompt but for its last token, or nothing if the prompt is to be scored. Borrowed
 * until the next `advance`. */
saker_token_span sk_generator_reusable(const sk_generator *generator);

/* Borrows a sequence, which may hold any tokens, until the generator finishes. Another may take its
 * place between two steps, and what that one lacks is computed again. The first call starts the
 * clock of the prefill. */
void sk_generator_attach(sk_generator *generator, saker_sequence *sequence);

/* Gives the sequence back before the reply has finished, with all memory held for it. */
void sk_generator_detach(sk_generator *generator);

/* Where the planned rows run: the attached sequence, or the fork of it that a lossy reply has. */
saker_sequence *sk_generator_sequence(const sk_generator *generator);

typedef enum sk_phase {
    SK_PHASE_PREFILL, /* the prompt has rows left */
    SK_PHASE_DECODE,
    SK_PHASE_FINISHED,
} sk_phase;

sk_phase sk_generator_phase(const sk_generator *generator);

/* Writes the next rows, from 1 to `budget` of them: a chunk of the prompt, one token, or a run of
 * forced tokens. It first rewinds the sequence if need be, which computes nothing. The rows point
 * into the generator. If they do not run, or their step fails, it may be asked again. */
saker_status sk_generator_plan(sk_generator *generator, saker_row *rows, size_t budget,
                               size_t *count, saker_error *error);

/* The most rows that `draft` may add to the plan just made with this budget. */
size_t sk_generator_draft_room(const sk_generator *generator, size_t budget);

/* Adds guesses to the `*count` rows of the plan just made, which `load`
 * includes. This may step the model's drafter, whose sequence grows no longer than the plan's. */
saker_status sk_generator_draft(sk_generator *generator, saker_row *rows, size_t budget,
                                sk_step_load load, size_t *count, saker_error *error);

/* Says that all planned rows ran. It scores, samples, streams and maybe finishes. Wrong guesses
 * leave the sequence at once; rows that a ban took back may stay until the next plan. */
saker_status sk_generator_advance(sk_generator *generator, saker_error *error);

/* Finishes the reply as cancelled, unless it is finished already. Needs no sequence. */
saker_status sk_generator_cancel(sk_generator *generator, saker_error *error);

/* The counts and times so far, with no pointers. `count` is that of the tokens streamed. */
saker_generation sk_generator_figures(const sk_generator *generator);

/* Copies out a finished reply. The caller has set the generation's size. Does not use the
 * sequence. */
saker_status sk_generator_result(const sk_generator *generator, saker_generation *generation,
                                 saker_error *error);

#endif
