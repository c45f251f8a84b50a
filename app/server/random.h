/* Unpredictable ids and seeds. */
#ifndef SERVER_RANDOM_H
#define SERVER_RANDOM_H

#include "server/fault.h"

/* At most 256 bytes. */
void random_fill(void *bytes, size_t size, server_fault *fault);

/* Writes `size` - 1 letters and digits, and a NUL. */
void random_id(char *id, size_t size, server_fault *fault);

#endif
