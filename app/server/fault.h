/* Why a request fails, in terms that every wire format can put in its own shape. */
#ifndef SERVER_FAULT_H
#define SERVER_FAULT_H

#include "saker/saker.h"

#define SERVER_PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

/* The code of a prompt that does not fit. Clients match on it. */
#define FAULT_CONTEXT_LENGTH "context_length_exceeded"

enum { FAULT_PATH_SIZE = 96 };
enum { FAULT_CLIENT_LEFT = 499 }; /* the status that logs give such a request */

/* Starts as {0}. The first fault stays and later ones are dropped, so that a run of calls needs
 * one check at its end. */
typedef struct server_fault {
    int status;                  /* HTTP; 0 while there is no fault */
    const char *code;            /* a literal, or NULL */
    char field[FAULT_PATH_SIZE]; /* such as "messages[2].role"; may be empty */
    char message[1200];
    size_t prompt_tokens, max_context; /* with FAULT_CONTEXT_LENGTH */
} server_fault;

void fault_set(server_fault *fault, int status, const char *code, const char *format, ...)
    SERVER_PRINTF(4);

void fault_set_memory(server_fault *fault);

/* Takes a library call's outcome, and returns whether it succeeded. Failures that the input caused
 * become a 400 about `field`, which may be NULL. */
bool fault_check(server_fault *fault, saker_status status, const saker_error *error,
                 const char *field);

/* For work outside a request, which fails as the library does. */

#define SERVER_TRY(call)                                                                           \
    do {                                                                                           \
        saker_status attempt = (call);                                                             \
        if (attempt != SAKER_OK)                                                                   \
            return attempt;                                                                        \
    } while (0)

/* Records a message and yields the status. A macro, so that static analysis sees the value. */
#define fault_error(error, status, ...) (fault_describe(error, status, __VA_ARGS__), (status))
#define fault_error_memory(error) fault_error(error, SAKER_ERROR_MEMORY, "out of memory")

/* The arguments may include the error's present message. */
void fault_describe(saker_error *error, saker_status status, const char *format, ...)
    SERVER_PRINTF(3);

/* Puts "<context>: " before the message if `status` is a failure. Returns `status`. */
saker_status fault_context(saker_status status, saker_error *error, const char *format, ...)
    SERVER_PRINTF(3);

#endif
