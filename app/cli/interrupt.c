#include "cli/interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int pending_signal;
static atomic_bool is_waiting;

/* Without SA_RESTART, so that a wait for input ends too. */
static void catch_signal(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler};
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

/* Also SIGALRM's handler, so it goes on until the wait is over. */
static void disturb_wait(int unused) {
    (void)unused;
    if (is_waiting && pending_signal) {
        catch_signal(SIGALRM, disturb_wait);
        alarm(1);
    }
}

static void die_by(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void on_signal(int number) {
    if (atomic_exchange(&pending_signal, number))
        die_by(number);
    disturb_wait(0);
}

static void catch_unless_ignored(int number) {
    struct sigaction inherited;
    if (sigaction(number, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        catch_signal(number, on_signal);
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

void cli_begin_wait(void) {
    is_waiting = true;
    disturb_wait(0);
}

void cli_end_wait(void) {
    is_waiting = false;
    if (pending_signal)
        alarm(0);
}

bool cli_take_ctrl_c(void) {
    int expected = SIGINT;
    return atomic_compare_exchange_strong(&pending_signal, &expected, 0);
}

void cli_pass_on_signal(void) {
    if (pending_signal)
        die_by(pending_signal);
}
