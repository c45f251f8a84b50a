/* The program fails as the library does: with a status and a message, which main prints.
 * SAKER_ERROR_ARGUMENT means a wrong call. */
#ifndef CLI_FAILURE_H
#define CLI_FAILURE_H

#include <errno.h>
#include <string.h>

#include "saker/saker.h"

/* Returns from the enclosing function if `call` fails. */
#define CLI_TRY(call)                                                                              \
    do {                                                                                           \
        saker_status outcome = (call);                                                             \
        if (outcome != SAKER_OK)                                                                   \
            return outcome;                                                                        \
    } while (0)

/* Each records a message and yields the status. Macros, so that static analysis sees the value. */
#define cli_fail(error, status, ...) (cli_set_message(error, __VA_ARGS__), (status))
#define cli_wrong_call(error, ...) cli_fail(error, SAKER_ERROR_ARGUMENT, __VA_ARGS__)
#define cli_fail_memory(error) cli_fail(error, SAKER_ERROR_MEMORY, "out of memory")
#define cli_fail_errno(error, name) cli_fail(error, SAKER_ERROR_IO, "%s: %s", name, strerror(errno))

/* The arguments may include the error's present message. */
void cli_set_message(saker_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
