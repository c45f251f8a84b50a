/* Carries what the scheduler's thread, or a decision's, makes to a connection's thread. It grows
 * as needed, so the model never waits for a client; the context bounds it. */
#ifndef SERVER_INBOX_H
#define SERVER_INBOX_H

#include <pthread.h>

#include "server/text.h"

typedef enum inbox_kind { INBOX_TEXT, INBOX_LOGPROB, INBOX_END } inbox_kind;

typedef struct inbox_letter {
    inbox_kind kind;
    size_t choice;
    saker_token token;
    float logprob;
    size_t size; /* of the bytes that go with it: text, or saker_alternatives */
} inbox_letter;

typedef struct server_inbox {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    server_text letters;
} server_inbox;

#define INBOX_INITIALIZER                                                                          \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER }

void inbox_free(server_inbox *inbox);

/* Without `wake`, the letter may lie until the reader looks of its own accord. */
void inbox_put(server_inbox *inbox, inbox_letter letter, const void *bytes, bool wake);

/* `bytes` may not be aligned. */
typedef void inbox_reader(void *user, const inbox_letter *letter, const char *bytes);

/* Waits a moment if there are no letters, and reads all that there are. Returns false if some were
 * lost for want of memory. */
bool inbox_read(server_inbox *inbox, inbox_reader *read, void *user);

#endif
