#include "server/decide/decide.h"

#include <math.h>
#include <string.h>

#include "server/assets.h"
#include "server/decide/task.h"
#include "server/parse.h"
#include "server/service.h"

static const double LEAST_TEMPERATURE = 1e-4, MOST_TEMPERATURE = 100;

static const saker_profile *read_profile(http_exchange *exchange, server_field name) {
    server_profiles offered = http_service(exchange)->profiles;
    if (!name.json)
        return NULL;
    if (!offered.count) {
        field_fail(name, "must be a name given to the server's --profile, and there are none");
        return NULL;
    }
    int index = field_choice(name, offered.names, -1);
    return index < 0 ? NULL : offered.items[index];
}

static task_request read_request(http_exchange *exchange) {
    server_field body = http_body(exchange), error_rate = field_get(body, "error_rate");
    task_request request = {.text_field = "context", .schema_field = "schema"};
    request.text = field_text(field_required(body, "context"), &request.length);
    request.profile = read_profile(exchange, field_get(body, "profile"));
    request.schema = field_object((request.profile ? field_get : field_required)(body, "schema"));
    request.options.temperature =
        field_number(field_get(body, "temperature"), LEAST_TEMPERATURE, MOST_TEMPERATURE, 0);
    request.options.valid_mass = field_bool(field_get(body, "valid_mass"), false);
    request.options.remove_bias = field_bool(field_get(body, "remove_bias"), false);
    request.options.keep_bias = field_bool(field_get(body, "keep_bias"), false);
    request.options.error_rate = field_number(error_rate, 0, 1, 0);
    if (request.options.error_rate && !request.profile)
        field_fail(error_rate, "needs a profile");
    return request;
}

/* Returns the decision's figures. */
static saker_decision_info write_decision(decide_task *task, server_text *out) {
    saker_decision_info info = {.size = sizeof info};
    const saker_decision *decision = task_decide(task);
    char *json;
    size_t length;
    if (!decision || saker_decision_json(decision, &json, &length, NULL) != SAKER_OK) {
        out->failed = true;
        return info;
    }
    saker_decision_describe(decision, &info);
    text_append_json(out, json, length);
    saker_free(json);
    return info;
}

static void work_in_parallel(decide_task *task, const task_request *request, server_text *out) {
    (void)request;
    write_decision(task, out);
}

static void work_naively(decide_task *task, const task_request *request, server_text *out) {
    if (!request->stream) {
        task_write_naive(task, out);
        return;
    }
    http_event_begin(out, NULL);
    text_json(out, "{'type':'done','result':");
    task_write_naive(task, out);
    text_json(out, "}");
    http_event_end(out);
}

static double number_in(json_object *report, const char *key) {
    return report ? json_object_get_double(json_object_object_get(report, key)) : NAN;
}

/* The modes run one after the other, since together they would slow each other down. */
static void work_both_ways(decide_task *task, const task_request *request, server_text *out) {
    (void)request;
    task_warm_up(task);
    text_json(out, "{'parallel':");
    saker_decision_info parallel = write_decision(task, out);
    server_text report = {0};
    task_write_naive(task, &report);
    text_json(out, "'naive':");
    text_append(out, report.data, report.length);
    out->failed |= report.failed;

    json_object *naive = parse_json(&report, "the report", &(server_fault){0});
    text_json(out, "'speedup_multiplier':%g,'steps_reduction':%g}",
              number_in(naive, "elapsed_ms") / (parallel.seconds * 1e3),
              number_in(naive, "sequential_forward_passes") / (double)parallel.steps);
    json_object_put(naive);
    text_free(&report);
}

static void respond(http_exchange *exchange, task_work *work, bool stream) {
    task_request request = read_request(exchange);
    request.work = work;
    request.stream = stream;
    task_respond(exchange, &request);
}

void decide_in_parallel(http_exchange *exchange) {
    respond(exchange, work_in_parallel, false);
}

void decide_naively(http_exchange *exchange) {
    respond(exchange, work_naively, false);
}

void decide_naively_in_a_stream(http_exchange *exchange) {
    respond(exchange, work_naively, true);
}

void decide_both_ways(http_exchange *exchange) {
    respond(exchange, work_both_ways, false);
}

void decide_list_presets(http_exchange *exchange) {
    server_text out = {0};
    text_json(&out, "[");
    for (const server_preset *preset = server_presets; preset->name; preset++)
        text_printf(&out, "%s%s", preset == server_presets ? "" : ",", preset->data);
    text_printf(&out, "]");
    http_respond_json(exchange, &out);
}

void decide_list_profiles(http_exchange *exchange) {
    server_profiles offered = http_service(exchange)->profiles;
    server_text out = {0};
    text_json(&out, "[");
    for (size_t i = 0; i < offered.count; i++) {
        const char *schema = saker_schema_json(saker_profile_schema(offered.items[i]));
        const char *report = saker_profile_report(offered.items[i]);
        text_json(&out, "{'name':%s,'schema':", offered.names[i]);
        text_append_json(&out, schema, strlen(schema));
        text_json(&out, "'report':");
        text_append_json(&out, report, strlen(report));
        text_json(&out, "}");
    }
    text_json(&out, "]");
    http_respond_json(exchange, &out);
}
