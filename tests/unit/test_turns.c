/* The order in which threads get at a model. */
#include "support.h"

#include <sched.h>

#include "engine/turns.h"

static sk_turns turns;
static char order[16];
static size_t taken;

static void await_tickets(const sk_line *line, uint64_t count) {
    for (bool issued = false; !issued; sched_yield()) {
        pthread_mutex_lock(&turns.mutex);
        issued = line->issued >= count;
        pthread_mutex_unlock(&turns.mutex);
    }
}

/* Keeps its turn until the host, which has every other ticket, stands in line again. */
static void *visit(void *name) {
    sk_turn_begin(&turns, SK_GUEST);
    order[taken++] = *(const char *)name;
    await_tickets(&turns.all, taken + 1);
    sk_turn_end(&turns);
    return NULL;
}

static void guests_go_in_order_and_the_host_between_them(void **state) {
    (void)state;
    static char names[] = "abc";
    pthread_t guests[3];
    sk_turns_init(&turns);
    sk_turn_begin(&turns, SK_HOST);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(pthread_create(&guests[i], NULL, visit, &names[i]), 0);
        await_tickets(&turns.guests, i + 1);
    }
    for (size_t i = 0; i < 3; i++) {
        sk_turn_begin(&turns, SK_GUEST); /* as the host's own step does */
        order[taken++] = 'H';
        sk_turn_end(&turns);
        await_tickets(&turns.all, taken + 1);
        sk_turn_end(&turns);
        sk_turn_begin(&turns, SK_HOST);
    }
    sk_turn_end(&turns);
    for (size_t i = 0; i < 3; i++)
        pthread_join(guests[i], NULL);
    sk_turns_destroy(&turns);
    assert_string_equal(order, "HaHbHc");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(guests_go_in_order_and_the_host_between_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
