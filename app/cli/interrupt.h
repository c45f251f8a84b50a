/* Ctrl-C and SIGTERM ask the work to stop; a second signal before it has ends the process. */
#ifndef CLI_INTERRUPT_H
#define CLI_INTERRUPT_H

#include "cli/failure.h"

void cli_catch_signals(void);

/* A saker_cancel_fn. */
bool cli_interrupted(void *unused);

/* Fails if a signal has come. */
saker_status cli_check_interrupt(saker_error *error);

/* Put these round reads that may block. A signal that comes just before such a read does not end
 * it, so between these calls a timer then does, with EINTR. */
void cli_begin_wait(void);
void cli_end_wait(void);

/* Forgets a Ctrl-C that has been dealt with, and says whether there was one. SIGTERM stays. */
bool cli_take_ctrl_c(void);

/* If a signal has come, ends the process by it, so that a calling script stops too. */
void cli_pass_on_signal(void);

#endif
