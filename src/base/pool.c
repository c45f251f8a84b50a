#include "base/pool.h"

#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

enum { CACHE_LINE = 64, SPINS_BEFORE_YIELD = 256 };
enum { OPEN = 1, ONE_INSIDE = 2 }; /* the parts of a pool's door */
enum { STACK_BYTES = 8 << 20 };    /* a main thread's; some systems give other threads far less */

/* Longer than the pause between two steps of a reply, so that decoding never waits for a wake. */
static const double seconds_before_sleep = 0.003;

typedef struct worker {
    alignas(CACHE_LINE) atomic_size_t next; /* this thread's share is tasks [next, end) */
    size_t end;
    sk_pool *pool;
    pthread_t thread;
} worker;

struct sk_pool {
    sk_task_fn *task; /* NULL tells the workers to end */
    void *context;
    int size;
    atomic_uint round; /* goes up when there is a new loop */
    atomic_int sleepers;
    /* A loop waits only for the workers that came in while it was open. On a busy machine, one that
     * has lost its core between two loops thus holds nobody up. */
    alignas(CACHE_LINE) atomic_int door;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    worker workers[]; /* [size]; the first stands for the caller */
};

static void relax(unsigned spins) {
    if (spins >= SPINS_BEFORE_YIELD)
        sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void run_tasks(sk_pool *pool, int thread) {
    for (int i = 0; i < pool->size; i++) {
        worker *owner = &pool->workers[(thread + i) % pool->size];
        while (atomic_load_explicit(&owner->next, memory_order_relaxed) < owner->end) {
            size_t task = atomic_fetch_add_explicit(&owner->next, 1, memory_order_relaxed);
            if (task < owner->end)
                pool->task(pool->context, task, thread);
        }
    }
}

static void await_round(sk_pool *pool, unsigned finished) {
    double deadline = sk_seconds() + seconds_before_sleep;
    for (unsigned spins = 0; pool->round == finished; spins++) {
        relax(spins);
        if (spins < SPINS_BEFORE_YIELD || sk_seconds() < deadline)
            continue;
        pthread_mutex_lock(&pool->mutex);
        pool->sleepers++;
        while (pool->round == finished)
            pthread_cond_wait(&pool->wake, &pool->mutex);
        pool->sleepers--;
        pthread_mutex_unlock(&pool->mutex);
    }
}

static void *work(void *argument) {
    worker *self = argument;
    sk_pool *pool = self->pool;
    for (unsigned finished = 0;;) {
        await_round(pool, finished);
        finished = pool->round;
        if (atomic_fetch_add(&pool->door, ONE_INSIDE) & OPEN) {
            if (!pool->task)
                return NULL;
            run_tasks(pool, (int)(self - pool->workers));
        }
        pool->door -= ONE_INSIDE;
    }
}

static void start_round(sk_pool *pool, sk_task_fn *task, void *context) {
    pool->task = task;
    pool->context = context;
    pool->door += OPEN;
    pool->round++;
    if (pool->sleepers) {
        pthread_mutex_lock(&pool->mutex);
        pthread_cond_broadcast(&pool->wake);
        pthread_mutex_unlock(&pool->mutex);
    }
}

void sk_pool_run(sk_pool *pool, size_t count, sk_task_fn *task, void *context) {
    size_t size = (size_t)pool->size;
    if (count <= 1 || size == 1) {
        for (size_t i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }
    for (size_t i = 0; i < size; i++) {
        atomic_store_explicit(&pool->workers[i].next, count * i / size, memory_order_relaxed);
        pool->workers[i].end = count * (i + 1) / size;
    }
    start_round(pool, task, context);
    run_tasks(pool, 0);
    pool->door -= OPEN;
    for (unsigned spins = 0; pool->door; spins++)
        relax(spins);
}

int sk_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int failure = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

saker_status sk_pool_create(int threads, sk_pool **created, saker_error *error) {
    size_t bytes = sizeof(sk_pool) + (size_t)threads * sizeof(worker);
    sk_pool *pool = aligned_alloc(CACHE_LINE, bytes);
    if (!pool)
        return sk_fail_memory(error);
    memset(pool, 0, bytes);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);

    int failure = 0;
    for (pool->size = 1; pool->size < threads && !failure; pool->size += !failure) {
        worker *added = &pool->workers[pool->size];
        added->pool = pool;
        failure = sk_thread_start(&added->thread, work, added);
    }
    if (failure) {
        sk_pool_free(pool);
        return sk_fail(error, SAKER_ERROR_MEMORY, "cannot start %d threads: %s", threads,
                       strerror(failure));
    }
    *created = pool;
    return SAKER_OK;
}

void sk_pool_free(sk_pool *pool) {
    if (!pool)
        return;
    start_round(pool, NULL, NULL);
    for (int i = 1; i < pool->size; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_mutex_destroy(&pool->mutex);
    pthread_cond_destroy(&pool->wake);
    free(pool);
}

int sk_pool_size(const sk_pool *pool) {
    return pool->size;
}
