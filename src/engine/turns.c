#include "engine/turns.h"

#include "base/number.h"
#include "engine/schedule/policy.h"

void sk_turns_init(sk_turns *turns) {
    *turns = (sk_turns){0};
    pthread_mutex_init(&turns->mutex, NULL);
    pthread_cond_init(&turns->moved, NULL);
}

void sk_turns_destroy(sk_turns *turns) {
    pthread_cond_destroy(&turns->moved);
    pthread_mutex_destroy(&turns->mutex);
}

static void stand_in(sk_turns *turns, sk_line *line) {
    for (uint64_t ticket = line->issued++; line->served != ticket;)
        pthread_cond_wait(&turns->moved, &turns->mutex);
}

void sk_turn_begin(sk_turns *turns, sk_party party) {
    pthread_mutex_lock(&turns->mutex);
    if (!turns->depth || !pthread_equal(turns->holder, pthread_self())) {
        if (party == SK_GUEST)
            stand_in(turns, &turns->guests);
        stand_in(turns, &turns->all);
        turns->holder = pthread_self();
        turns->party = party;
    }
    turns->depth++;
    pthread_mutex_unlock(&turns->mutex);
}

void sk_turn_end(sk_turns *turns) {
    pthread_mutex_lock(&turns->mutex);
    if (--turns->depth == 0) {
        turns->all.served++;
        turns->guests.served += turns->party == SK_GUEST;
        pthread_cond_broadcast(&turns->moved);
    }
    pthread_mutex_unlock(&turns->mutex);
}

size_t sk_turn_rows(const sk_turns *turns, size_t wanted) {
    return turns->streaming ? SK_MIN(wanted, (size_t)SK_BRIEF_PROMPT_ROWS) : wanted;
}
