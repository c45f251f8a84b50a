#include "server/experts/choice.h"

#include <math.h>

#include "server/service.h"
#include "server/watch.h"

static expert_panel *panel_of(const http_exchange *exchange) {
    return &http_service(exchange)->panel;
}

static bool should_stop(void *watch) {
    return watch_should_stop(watch);
}

static void return_model(void *exchange) {
    shelf_return(&panel_of(exchange)->shelf, http_choice(exchange)->expert->slot);
}

static void choose(http_exchange *exchange, expert_route route) {
    expert_panel *panel = panel_of(exchange);
    expert_choice *choice = http_choice(exchange);
    *choice = (expert_choice){.expert = &panel->experts[route.expert], .route = route};
    shelf_slot *slot = choice->expert->slot;
    if (!slot || http_fault(exchange)->status)
        return;
    saker_error error;
    server_watch watch = {.exchange = exchange};
    saker_status status = shelf_borrow(&panel->shelf, slot, should_stop, &watch, &error);
    if (status == SAKER_ERROR_CANCELLED)
        watch_explain_stop(http_service(exchange), http_fault(exchange));
    else if (status != SAKER_OK)
        fault_set(http_fault(exchange), 500, "expert_not_loaded",
                  "the model of the expert \"%s\" cannot be loaded: %s",
                  choice->expert->entry->name, error.message);
    else if (http_keep(exchange, exchange, return_model))
        choice->model = &slot->served;
}

static void refuse_name(const expert_panel *panel, server_field expert) {
    server_text names = {0};
    if (panel->count)
        experts_file_list(panel->models.experts, &names);
    field_fail(expert, "must be \"auto\"%s%.*s",
               panel->count ? " or one of the experts: " : ": this server has no experts",
               (int)names.length, names.length ? names.data : "");
    text_free(&names);
}

static size_t find_named(const expert_panel *panel, server_field name) {
    size_t index = 0;
    while (index < panel->count && !field_equals(name, panel->experts[index].entry->name))
        index++;
    return index;
}

void choice_take_named(http_exchange *exchange) {
    const expert_panel *panel = panel_of(exchange);
    server_field body = http_body(exchange), expert = field_get(body, "expert");
    if (field_failed(body) || http_choice(exchange)->expert)
        return;
    bool names_one = expert.json && !field_equals(expert, "auto");
    size_t index = find_named(panel, names_one ? expert : field_get(body, "model"));
    if (index < panel->count)
        choose(exchange, (expert_route){index, ROUTE_NAMED, .probability = NAN});
    else if (names_one)
        refuse_name(panel, expert);
}

/* The ids were checked against the main model, and may mean other tokens to another. */
static void refuse_token_ids(http_exchange *exchange) {
    server_field body = http_body(exchange), biases = field_get(body, "logit_bias");
    server_field penalized = field_get(body, "penalized_tokens");
    bool has_biases = field_object(biases) && json_object_object_length(biases.json);
    if (http_model(exchange)->vocabulary != http_service(exchange)->main.vocabulary &&
        (has_biases || field_count(penalized, SIZE_MAX)))
        field_fail(has_biases ? biases : penalized,
                   "needs a named expert: the router chose \"%s\", which has another vocabulary",
                   http_choice(exchange)->expert->entry->name);
}

void choice_route(http_exchange *exchange, json_object *messages) {
    expert_panel *panel = panel_of(exchange);
    choice_take_named(exchange);
    if (!panel->count || http_fault(exchange)->status || http_choice(exchange)->expert)
        return;
    expert_route route = router_choose(&panel->router, exchange, messages);
    panel->routings++;
    panel->routing_microseconds += (size_t)(route.seconds * 1e6);
    choose(exchange, route);
    refuse_token_ids(exchange);
}

void choice_apply(http_exchange *exchange, saker_generate_options *options) {
    const expert_choice *choice = http_choice(exchange);
    server_expert *expert = choice->expert;
    if (!expert)
        return;
    options->adapter = expert->adapter;
    if (expert->predictor || expert->slot)
        options->skip.predictor = expert->predictor;
    expert->requests[choice->route.kind]++;
    http_log(exchange, "expert=%s route=%s", expert->entry->name,
             route_kind_names[choice->route.kind]);
    if (!isnan(choice->route.probability))
        http_log(exchange, "probability=%.3f", choice->route.probability);
    if (choice->route.kind != ROUTE_NAMED)
        http_log(exchange, "router=%.3fs", choice->route.seconds);
}

void choice_remember(http_exchange *exchange, json_object *messages) {
    const expert_choice *choice = http_choice(exchange);
    if (choice->expert && !http_fault(exchange)->status)
        router_remember(&panel_of(exchange)->router, messages, choice->route);
}
