/* Waiting with an eye on deadlines. */
#ifndef SERVER_CLOCK_H
#define SERVER_CLOCK_H

#include <pthread.h>

#include "common/clock.h"

/* Waits on a condition, but not for so long that a deadline or a client that left is missed. */
static inline void server_wait_a_moment(pthread_cond_t *condition, pthread_mutex_t *lock) {
    enum { NANOSECONDS = 1000000000, MOMENT = NANOSECONDS / 20 };
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + MOMENT) / NANOSECONDS;
    until.tv_nsec = (until.tv_nsec + MOMENT) % NANOSECONDS;
    pthread_cond_timedwait(condition, lock, &until);
}

#endif
