/* Requests carry no id of their conversation, so one is known by a hash of its messages up to a
 * user's turn. What is not remembered, as after a restart, is worked out again from those. */
#include "server/experts/router.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/clock.h"
#include "server/experts/messages.h"
#include "server/watch.h"

enum {
    MAX_TEXT_BYTES = 2048, /* of a message: its start and its end are read */
    MEMORIES = 1 << 16,
    MEMORY_BITS = 16, /* a memory is a hash whose low bits are replaced by its expert and 1 */
    UNSETTLED = EXPERTS_MAX_COUNT, /* in place of an expert: the router was never sure so far */
    UNKNOWN,
};

const char *const route_kind_names[ROUTE_KINDS] = {"named", "routed", "kept", "default"};

static saker_status check_profile(const experts_file *file, const saker_schema *schema,
                                  saker_error *error) {
    const saker_field *field = saker_schema_field(schema, 0);
    bool suits = saker_schema_field_count(schema) == 1 && field->choice_count == file->count;
    for (size_t i = 0; suits && i < file->count; i++)
        suits = experts_file_find(file, field->choices[i]) < file->count;
    if (!suits)
        return fault_error(error, SAKER_ERROR_FORMAT,
                           "%s must have one field, whose choices are the experts; fit it again",
                           file->router_profile);
    return SAKER_OK;
}

static saker_status create_decider(expert_router *router, saker_model *model, saker_error *error) {
    const experts_file *file = router->file;
    const saker_schema *schema;
    if (file->router_profile) {
        SERVER_TRY(saker_profile_load(file->router_profile, &router->profile, error));
        schema = saker_profile_schema(router->profile);
        SERVER_TRY(check_profile(file, schema, error));
    } else {
        SERVER_TRY(experts_file_schema(file, &router->schema, error));
        schema = router->schema;
    }
    router->field = saker_schema_field(schema, 0);
    saker_decider_options options = {.size = sizeof options, .profile = router->profile};
    return saker_decider_create(model, schema, &options, &router->decider, error);
}

saker_status router_open(expert_router *router, const experts_file *file, saker_model *model,
                         const saker_scheduler_info *limits, saker_error *error) {
    router->file = file;
    queue_open(&router->queue, limits);
    router->memories = calloc(MEMORIES, sizeof *router->memories);
    if (!router->memories)
        return fault_error_memory(error);
    if (file->count == 1)
        return SAKER_OK;
    SERVER_TRY(create_decider(router, model, error));
    saker_decide_options warming = {.size = sizeof warming, .remove_bias = !router->profile};
    saker_decision *decision = NULL;
    saker_status status = saker_decide(router->decider, "?", 1, &warming, &decision, error);
    saker_decision_free(decision);
    return status;
}

void router_close(expert_router *router) {
    if (!router->file)
        return;
    saker_decider_free(router->decider);
    saker_schema_free(router->schema);
    saker_profile_free(router->profile);
    free((void *)router->memories);
    queue_close(&router->queue);
}

/* Memory */

void router_remember(expert_router *router, json_object *messages, expert_route route) {
    user_turns turns = messages_find_turns(messages);
    uint64_t expert = route.kind == ROUTE_DEFAULT ? UNSETTLED : route.expert;
    uint64_t key = turns.items[0].hash >> MEMORY_BITS;
    if (turns.count)
        router->memories[key % MEMORIES] = key << MEMORY_BITS | (expert + 1);
}

static size_t recall(const expert_router *router, const user_turn *turn) {
    uint64_t key = turn->hash >> MEMORY_BITS, memory = router->memories[key % MEMORIES];
    return memory && memory >> MEMORY_BITS == key ? memory - (key << MEMORY_BITS) - 1 : UNKNOWN;
}

/* Deciding */

typedef struct routing {
    expert_router *router;
    server_watch watch;
    server_fault *fault;
    user_turns turns;
    saker_decision *latest; /* about the last turn, if there was one */
} routing;

static bool should_stop(void *self) {
    return watch_should_stop(&((routing *)self)->watch);
}

static bool is_inside_character(const char *at) {
    return ((unsigned char)*at & 0xc0) == 0x80;
}

/* What is asked for is at a long message's start or at its end. */
static void abridge(server_text *text) {
    if (text->length <= MAX_TEXT_BYTES)
        return;
    size_t head = MAX_TEXT_BYTES / 2 - 1, tail = text->length - MAX_TEXT_BYTES / 2;
    while (is_inside_character(text->data + head))
        head--;
    while (is_inside_character(text->data + tail))
        tail++;
    text->data[head++] = '\n';
    memmove(text->data + head, text->data + tail, text->length - tail + 1);
    text->length -= tail - head;
}

static saker_status decide_in_turn(routing *self, const server_text *text,
                                   saker_decision **decision, saker_error *error) {
    expert_router *router = self->router;
    queue_place place = {0};
    if (!queue_join(&router->queue, &place))
        return fault_error(error, SAKER_ERROR_BUSY, "its queue is full");
    bool may_run = false;
    while (!may_run && !should_stop(self))
        may_run = queue_may_run(&router->queue, &place);
    saker_decide_options options = {.size = sizeof options,
                                    .expand_all = true,
                                    .remove_bias = !router->profile,
                                    .cancel = should_stop,
                                    .user = self};
    saker_status status =
        may_run ? saker_decide(router->decider, text->data, text->length, &options, decision, error)
                : SAKER_ERROR_CANCELLED;
    queue_leave(&router->queue, &place);
    return status;
}

/* NULL if the message has no text, or the router fails. */
static saker_decision *decide(routing *self, const user_turn *turn) {
    server_text text = {0};
    messages_write_text(turn->message, &text);
    if (text.failed)
        fault_set_memory(self->fault);
    saker_decision *decision = NULL;
    saker_error error;
    saker_status status = SAKER_OK;
    if (text.length && self->router->decider && !self->fault->status) {
        abridge(&text);
        status = decide_in_turn(self, &text, &decision, &error);
    }
    text_free(&text);
    if (status == SAKER_ERROR_CANCELLED) {
        watch_explain_stop(http_service(self->watch.exchange), self->fault);
    } else if (status != SAKER_OK) {
        self->router->on_failure(self->router->user, error.message);
    }
    return decision;
}

static double probability_of(const routing *self, size_t expert) {
    const char *name = self->router->file->experts[expert].name;
    for (size_t i = 0; self->latest && i < self->router->field->choice_count; i++)
        if (strcmp(self->router->field->choices[i], name) == 0)
            return saker_decision_answer(self->latest, 0)->probabilities[i];
    return NAN;
}

/* The expert after the turn that is `age` before the last, or UNSETTLED. A conversation that has
 * one leaves it only at the higher of the two confidences. */
static size_t settle(routing *self, size_t age, bool *is_new) {
    const expert_router *router = self->router;
    if (age >= self->turns.count)
        return UNSETTLED;
    const user_turn *turn = &self->turns.items[age];
    size_t known = age > 0 || !self->turns.ends_with_one ? recall(router, turn) : UNKNOWN;
    if (known != UNKNOWN)
        return known;

    saker_decision *decision = decide(self, turn);
    const saker_answer *answer = decision ? saker_decision_answer(decision, 0) : NULL;
    double confidence = answer ? answer->probabilities[answer->choice] : -1;
    size_t best =
        answer ? experts_file_find(router->file, router->field->choices[answer->choice]) : 0;
    if (age == 0)
        self->latest = decision;
    else
        saker_decision_free(decision);

    size_t before = confidence < router->file->switch_confidence
                        ? settle(self, age + 1, &(bool){false})
                        : UNSETTLED;
    *is_new = before == UNSETTLED && confidence >= router->file->min_confidence;
    return *is_new ? best : before;
}

expert_route router_choose(expert_router *router, http_exchange *exchange, json_object *messages) {
    double start = clock_seconds();
    routing self = {.router = router,
                    .watch.exchange = exchange,
                    .fault = http_fault(exchange),
                    .turns = messages_find_turns(messages)};
    bool is_new = false;
    expert_route route = {settle(&self, 0, &is_new), .kind = ROUTE_KEPT};
    if (is_new)
        route.kind = ROUTE_ROUTED;
    if (route.expert == UNSETTLED)
        route = (expert_route){router->file->fallback, .kind = ROUTE_DEFAULT};
    route.probability = probability_of(&self, route.expert);
    route.seconds = clock_seconds() - start;
    saker_decision_free(self.latest);
    return route;
}
