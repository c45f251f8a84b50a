/* A thread pool for short, back-to-back parallel loops. */
#ifndef SK_BASE_POOL_H
#define SK_BASE_POOL_H

#include <pthread.h>

#include "base/error.h"

#define SK_MAX_THREADS 1024

typedef struct sk_pool sk_pool;

/* `thread` is below the pool's size, and no two calls run at once with the same one. */
typedef void sk_task_fn(void *context, size_t task, int thread);

/* The caller of sk_pool_run counts as one of the threads. */
saker_status sk_pool_create(int threads, sk_pool **created, saker_error *error);
void sk_pool_free(sk_pool *pool);
int sk_pool_size(const sk_pool *pool);

/* Runs tasks 0 to count - 1 and waits for them. Each thread starts on its own run of consecutive
 * tasks, so that it reads memory as one stream, and then helps the others. One call at a time. */
void sk_pool_run(sk_pool *pool, size_t count, sk_task_fn *task, void *context);

/* Starts a thread that leaves signals from outside to the program's own threads. Returns 0 or an
 * error number. */
int sk_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);

#endif
