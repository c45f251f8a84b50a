#include "cli/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_int pending_signal;

static void die_by(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void on_signal(int number) {
    if (atomic_exchange(&pending_signal, number))
        die_by(number);
}

/* Without SA_RESTART, so that a wait for input ends too. */
static void catch_unless_ignored(int number) {
    struct sigaction action = {.sa_handler = on_signal}, inherited;
    sigemptyset(&action.sa_mask);
    if (sigaction(number, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        sigaction(number, &action, NULL);
}

void cli_catch_signals(void) {
    catch_unless_ignored(SIGINT);
    catch_unless_ignored(SIGTERM);
    /* These become failed writes, which are reported and leave no temporary file behind. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

bool cli_interrupted(void *unused) {
    (void)unused;
    return pending_signal != 0;
}

saker_status cli_check_interrupt(saker_error *error) {
    return pending_signal ? cli_fail(error, SAKER_ERROR_CANCELLED, "interrupted") : SAKER_OK;
}

bool cli_take_ctrl_c(void) {
    int expected = SIGINT;
    return atomic_compare_exchange_strong(&pending_signal, &expected, 0);
}

void cli_pass_on_signal(void) {
    if (pending_signal)
        die_by(pending_signal);
}
