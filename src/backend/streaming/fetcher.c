#include "backend/streaming/fetcher.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/pool.h"

/* Enough under way to keep a disk busy. More would only make the first fetch end later. */
enum { BYTES_UNDER_WAY = 32 << 20, LEAST_READERS = 2, MOST_READERS = 8 };

typedef struct fetch_queue {
    sk_fetch *first, *last;
} fetch_queue;

struct sk_fetcher {
    pthread_mutex_t mutex;
    pthread_cond_t started, ended;
    fetch_queue waiting;
    fetch_queue done;
    size_t uncollected;
    saker_error failure; /* until all have been collected */
    bool closing;
    pthread_t readers[MOST_READERS];
    size_t reader_count;
};

static void push(fetch_queue *queue, sk_fetch *fetch) {
    fetch->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = fetch;
    queue->last = fetch;
}

size_t sk_fetch_size(const sk_fetch *fetch) {
    size_t size = 0;
    for (size_t i = 0; i < fetch->extent_count; i++)
        size += fetch->extents[i].size;
    return size;
}

static saker_status read_extents(const sk_fetch *fetch, saker_error *error) {
    char *into = fetch->into;
    for (const sk_extent *at = fetch->extents; at < fetch->extents + fetch->extent_count; at++) {
        SK_TRY(sk_disk_read(at->file, at->offset, at->size, into, error));
        into += at->size;
    }
    return SAKER_OK;
}

/* Lets go of the mutex while it reads. */
static void serve_first(sk_fetcher *fetcher) {
    sk_fetch *fetch = fetcher->waiting.first;
    fetcher->waiting.first = fetch->next;
    saker_error error;
    saker_status status = fetcher->failure.status;
    pthread_mutex_unlock(&fetcher->mutex);
    if (status == SAKER_OK)
        status = read_extents(fetch, &error);
    pthread_mutex_lock(&fetcher->mutex);
    if (status != SAKER_OK && fetcher->failure.status == SAKER_OK)
        fetcher->failure = error;
    fetch->failed = status != SAKER_OK;
    push(&fetcher->done, fetch);
    pthread_cond_signal(&fetcher->ended);
}

static void *run_reader(void *argument) {
    sk_fetcher *fetcher = argument;
    pthread_mutex_lock(&fetcher->mutex);
    while (!fetcher->closing) {
        if (fetcher->waiting.first)
            serve_first(fetcher);
        else
            pthread_cond_wait(&fetcher->started, &fetcher->mutex);
    }
    pthread_mutex_unlock(&fetcher->mutex);
    return NULL;
}

saker_status sk_fetcher_create(size_t usual_size, sk_fetcher **created, saker_error *error) {
    sk_fetcher *fetcher = calloc(1, sizeof *fetcher);
    if (!fetcher)
        return sk_fail_memory(error);
    pthread_mutex_init(&fetcher->mutex, NULL);
    pthread_cond_init(&fetcher->started, NULL);
    pthread_cond_init(&fetcher->ended, NULL);
    size_t readers = SK_MIN(SK_MAX(BYTES_UNDER_WAY / usual_size, LEAST_READERS), MOST_READERS);
    int failure = 0;
    for (; fetcher->reader_count < readers && !failure; fetcher->reader_count += !failure)
        failure = sk_thread_start(&fetcher->readers[fetcher->reader_count], run_reader, fetcher);
    if (failure) {
        sk_fetcher_free(fetcher);
        return sk_fail(error, SAKER_ERROR_MEMORY, "cannot start the threads that read experts: %s",
                       strerror(failure));
    }
    *created = fetcher;
    return SAKER_OK;
}

void sk_fetcher_free(sk_fetcher *fetcher) {
    if (!fetcher)
        return;
    pthread_mutex_lock(&fetcher->mutex);
    fetcher->closing = true;
    pthread_cond_broadcast(&fetcher->started);
    pthread_mutex_unlock(&fetcher->mutex);
    for (size_t i = 0; i < fetcher->reader_count; i++)
        pthread_join(fetcher->readers[i], NULL);
    pthread_mutex_destroy(&fetcher->mutex);
    pthread_cond_destroy(&fetcher->started);
    pthread_cond_destroy(&fetcher->ended);
    free(fetcher);
}

void sk_fetcher_start(sk_fetcher *fetcher, sk_fetch *fetch) {
    pthread_mutex_lock(&fetcher->mutex);
    push(&fetcher->waiting, fetch);
    fetcher->uncollected++;
    pthread_mutex_unlock(&fetcher->mutex);
    pthread_cond_signal(&fetcher->started);
}

sk_fetch *sk_fetcher_collect(sk_fetcher *fetcher, bool wait, saker_error *error) {
    pthread_mutex_lock(&fetcher->mutex);
    while (wait && fetcher->uncollected && !fetcher->done.first)
        pthread_cond_wait(&fetcher->ended, &fetcher->mutex);
    sk_fetch *fetch = fetcher->done.first;
    if (fetch) {
        fetcher->done.first = fetch->next;
        if (fetch->failed && error)
            *error = fetcher->failure;
        if (--fetcher->uncollected == 0)
            fetcher->failure.status = SAKER_OK;
    }
    pthread_mutex_unlock(&fetcher->mutex);
    return fetch;
}
