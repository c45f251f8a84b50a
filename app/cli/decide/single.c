#include "cli/decide/single.h"

#include <json.h>
#include <stdlib.h>

#include "cli/decide/show.h"
#include "cli/interrupt.h"
#include "cli/output.h"

static void print_line(const char *text) {
    cli_write(text, strlen(text));
    cli_write("\n", 1);
}

static saker_status print_json(const saker_decision *decision, saker_error *error) {
    char *json;
    CLI_TRY(saker_decision_json(decision, &json, NULL, error));
    print_line(json);
    saker_free(json);
    return SAKER_OK;
}

static saker_status print_table(const cli_judge *judge, const saker_decision *decision,
                                saker_error *error) {
    cli_writer table = {0};
    cli_show_decision(&table, judge->schema, decision);
    if (!table.failed)
        cli_write(table.text.data, table.text.length);
    free(table.text.data);
    return table.failed ? cli_fail_memory(error) : SAKER_OK;
}

static void note_cost(const cli_judge *judge, const saker_decision *decision) {
    saker_decision_info info = {.size = sizeof info};
    saker_decision_describe(decision, &info);
    if (info.steps)
        cli_note("prompt: %zu tokens in %.2f s; answers: %zu tokens in %zu step%s and %.2f s",
                 info.prompt_tokens, info.prefill_seconds, info.suffix_tokens, info.steps,
                 info.steps == 1 ? "" : "s", info.suffix_seconds);
    else
        cli_note("prompt: %zu tokens in %.2f s", info.prompt_tokens, info.seconds);
    if (!info.calibrated && !judge->call->json)
        cli_note("note: these probabilities are not calibrated; see 'saker fit decisions --help'");
}

static saker_status decide(const cli_judge *judge, const char *text, saker_error *error) {
    saker_decision *decision;
    CLI_TRY(saker_decide(judge->decider, text, strlen(text), &judge->options, &decision, error));
    saker_status status =
        judge->call->json ? print_json(decision, error) : print_table(judge, decision, error);
    if (status == SAKER_OK)
        status = cli_flush(error);
    if (status == SAKER_OK)
        note_cost(judge, decision);
    saker_decision_free(decision);
    return status;
}

/* A failed write is remembered, and reported by the last flush. */
static void print_token(void *unused, const char *text, size_t length) {
    (void)unused;
    cli_write(text, length);
    cli_flush(&(saker_error){0});
}

static void note_each(json_object *report, const char *key, const char *label) {
    json_object *list = json_object_object_get(report, key);
    for (size_t i = 0; list && i < json_object_array_length(list); i++)
        cli_note("%s: %s", label, json_object_get_string(json_object_array_get_idx(list, i)));
}

static saker_status note_validity(const char *json, saker_error *error) {
    json_object *report = json_tokener_parse(json);
    if (!report)
        return cli_fail_memory(error);
    cli_note("%d tokens in %.2f s",
             json_object_get_int(json_object_object_get(report, "total_tokens")),
             json_object_get_double(json_object_object_get(report, "elapsed_ms")) / 1000);
    const char *parse_error = json_object_get_string(json_object_object_get(report, "parse_error"));
    if (parse_error) {
        cli_note("not valid JSON: %s", parse_error);
    } else if (json_object_get_boolean(json_object_object_get(report, "schema_match"))) {
        cli_note("valid JSON that fits the schema");
    } else {
        note_each(report, "missing_keys", "missing");
        note_each(report, "invalid_enums", "not a choice");
    }
    json_object_put(report);
    return SAKER_OK;
}

static saker_status generate(const cli_judge *judge, const char *text, saker_error *error) {
    bool as_json = judge->call->json;
    saker_naive_options options = {.size = sizeof options,
                                   .on_token = as_json ? NULL : print_token,
                                   .cancel = cli_interrupted};
    char *json;
    CLI_TRY(saker_decide_naive(judge->decider, text, strlen(text), &options, &json, NULL, error));
    print_line(as_json ? json : "");
    saker_status status = cli_flush(error);
    if (status == SAKER_OK && !as_json)
        status = note_validity(json, error);
    saker_free(json);
    return status;
}

saker_status cli_decide_text(cli_judge *judge, const char *text, saker_error *error) {
    CLI_TRY(cli_judge_load(judge, error));
    return judge->settings->naive ? generate(judge, text, error) : decide(judge, text, error);
}
