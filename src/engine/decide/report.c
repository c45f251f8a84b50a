#include "engine/decide/report.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "engine/decide/decision.h"
#include "text/chat/conversation.h"
#include "text/reply/json_scanner.h"
#include "text/reply/value_text.h"

/* Each of these writes what comes before a value, such as a comma and a key, and then the value. */

static void put_number(sk_buffer *json, const char *before, double number) {
    char text[32] = "null";
    if (isfinite(number))
        snprintf(text, sizeof text, "%.9g", number);
    /* Whatever the locale has between the digits is the point. */
    size_t whole = strspn(text, "0123456789+-enul"), point = strcspn(text + whole, "0123456789");
    sk_buffer_printf(json, "%s%.*s%s%s", before, (int)whole, text, point ? "." : "",
                     text + whole + point);
}

static void put_milliseconds(sk_buffer *json, const char *before, double seconds) {
    put_number(json, before, round(seconds * 1e6) / 1e3);
}

static void put_flag(sk_buffer *json, const char *before, bool flag) {
    sk_buffer_printf(json, "%s%s", before, flag ? "true" : "false");
}

static void put_string(sk_buffer *json, const char *before, const char *text) {
    sk_buffer_append_text(json, before);
    sk_append_string(json, (sk_bytes){text, strlen(text)});
}

static saker_status hand_over(sk_buffer *json, char **text, size_t *length, saker_error *error) {
    if (json->failed) {
        sk_buffer_free(json);
        return sk_fail_memory(error);
    }
    *text = json->data;
    if (length)
        *length = json->size;
    return SAKER_OK;
}

/* A decision */

static void put_answer(sk_buffer *json, const saker_decision *decision, size_t index) {
    const saker_answer *answer = &decision->answers[index];
    put_number(json, ",\"prob\":", answer->probabilities[answer->choice]);
    if (answer->in_set)
        put_flag(json, ",\"unsure\":", answer->unsure);
}

static void put_set(sk_buffer *json, const saker_field *field, const saker_answer *answer) {
    sk_buffer_append_text(json, ",\"prediction_set\":[");
    for (size_t i = 0, count = 0; i < field->choice_count; i++)
        if (answer->in_set[i])
            put_string(json, count++ ? "," : "", field->choices[i]);
    put_flag(json, "],\"unsure\":", answer->unsure);
}

static void put_telemetry(sk_buffer *json, const saker_decision *decision, size_t index) {
    const saker_field *field = &decision->schema->fields[index].shown;
    const saker_answer *answer = &decision->answers[index];
    put_string(json, ",\"type\":", field->type == SAKER_FIELD_BOOLEAN ? "boolean" : "enum");
    put_number(json, ",\"confidence\":", answer->probabilities[answer->choice]);
    sk_buffer_printf(json, ",\"cardinality\":%zu,\"top_choices\":[", field->choice_count);
    size_t best[SK_TOP_CHOICES], count = sk_decision_best(decision, index, best);
    for (size_t i = 0; i < count; i++) {
        put_string(json, i ? ",{\"choice\":" : "{\"choice\":", field->choices[best[i]]);
        put_number(json, ",\"probability\":", answer->probabilities[best[i]]);
        sk_buffer_append_text(json, "}");
    }
    put_number(json, "],\"unexpanded_mass\":", answer->unexpanded_mass);
    if (decision->has_valid_mass)
        put_number(json, ",\"valid_mass\":", answer->valid_mass);
    if (answer->in_set)
        put_set(json, field, answer);
}

/* An object of each field's value, and of what `put_rest` adds to that. */
static void put_fields(sk_buffer *json, const char *before, const saker_decision *decision,
                       void (*put_rest)(sk_buffer *, const saker_decision *, size_t)) {
    sk_buffer_append_text(json, before);
    for (size_t i = 0; i < decision->schema->field_count; i++) {
        const sk_field *field = &decision->schema->fields[i];
        sk_buffer_printf(json, "%s%s:{\"value\":%s", i ? "," : "{", field->key,
                         field->values[decision->answers[i].choice]);
        put_rest(json, decision, i);
        sk_buffer_append_text(json, "}");
    }
    sk_buffer_append_text(json, "}");
}

saker_status saker_decision_json(const saker_decision *decision, char **text, size_t *length,
                                 saker_error *error) {
    *text = NULL;
    const saker_decision_info *info = &decision->info;
    sk_buffer json = {0};
    put_string(&json, "{\"mode\":", "parallel_constrained_calibrated");
    put_milliseconds(&json, ",\"elapsed_ms\":", info->seconds);
    put_milliseconds(&json, ",\"prefill_ms\":", info->prefill_seconds);
    put_milliseconds(&json, ",\"suffix_eval_ms\":", info->suffix_seconds);
    sk_buffer_printf(&json,
                     ",\"prompt_tokens\":%zu,\"cached_tokens\":%zu,\"suffix_tokens\":%zu"
                     ",\"total_tokens_generated\":0,\"sequential_forward_passes\":%zu"
                     ",\"is_valid_json\":true,\"schema_match\":true",
                     info->prompt_tokens, info->reused_tokens, info->suffix_tokens, info->steps);
    put_fields(&json, ",\"parsed_json\":", decision, put_answer);
    put_fields(&json, ",\"field_telemetry\":", decision, put_telemetry);
    put_flag(&json, ",\"has_calibrated_probabilities\":", info->calibrated);
    sk_buffer_printf(&json, ",\"num_fields\":%zu}", decision->schema->field_count);
    return hand_over(&json, text, length, error);
}

/* A naive reply */

/* json-c alone would let through trailing commas, comments and single quotes. */
static saker_status parse_strictly(sk_bytes text, json_object **parsed, saker_error *fault) {
    *parsed = NULL;
    sk_json_scanner scanner = {0};
    size_t sound = 0;
    while (sound < text.size && sk_json_scan(&scanner, text.data[sound]))
        sound++;
    saker_status status = sk_buffer_status(&scanner.closers, fault);
    sk_buffer_free(&scanner.closers);
    SK_TRY(status);
    if (sound < text.size)
        return sk_fail(fault, SAKER_ERROR_FORMAT, "the reply: not valid JSON at byte %zu", sound);
    return sk_json_parse(text, "the reply", parsed, fault);
}

/* A choice that is no string was shown to the model as one, so either spelling is right. */
static bool is_choice(const sk_field *field, json_object *value, const char *spelling) {
    bool is_string = json_object_is_type(value, json_type_string);
    if (is_string && field->shown.type == SAKER_FIELD_BOOLEAN)
        return false;
    for (size_t i = 0; i < field->shown.choice_count; i++)
        if (is_string ? sk_json_is_text(value, field->shown.choices[i])
                      : strcmp(spelling, field->values[i]) == 0)
            return true;
    return false;
}

/* Returns how many it listed. */
static size_t put_missing(sk_buffer *json, const saker_schema *schema, json_object *parsed) {
    size_t count = 0;
    sk_buffer_append_text(json, ",\"missing_keys\":[");
    for (size_t i = 0; parsed && i < schema->field_count; i++)
        if (!json_object_object_get_ex(parsed, schema->fields[i].shown.name, NULL))
            put_string(json, count++ ? "," : "", schema->fields[i].shown.name);
    sk_buffer_append_text(json, "]");
    return count;
}

static size_t put_invalid(sk_buffer *json, const saker_schema *schema, json_object *parsed) {
    size_t count = 0;
    sk_buffer_append_text(json, ",\"invalid_enums\":[");
    for (const sk_field *field = schema->fields; field < schema->fields + schema->field_count;
         field++) {
        json_object *value;
        if (!json_object_object_get_ex(parsed, field->shown.name, &value))
            continue;
        const char *spelling = value ? json_object_get_string(value) : "null";
        json->failed |= !spelling;
        if (!spelling || is_choice(field, value, spelling))
            continue;
        sk_buffer_printf(json, "%s%.*s=", count++ ? "," : "", (int)strlen(field->key) - 1,
                         field->key);
        sk_append_escaped(json, (sk_bytes){spelling, strlen(spelling)});
        sk_buffer_append_text(json, "\"");
    }
    sk_buffer_append_text(json, "]");
    return count;
}

static void put_parsed(sk_buffer *json, sk_bytes text) {
    sk_buffer compact = {0};
    sk_buffer_append(&compact, text.data, text.size);
    sk_remove_spacing(&compact);
    json->failed |= compact.failed;
    sk_buffer_append_text(json, ",\"parse_error\":null,\"parsed_json\":");
    sk_buffer_append(json, compact.data, compact.size);
    sk_buffer_free(&compact);
}

saker_status sk_naive_report(const saker_schema *schema, const sk_naive_reply *reply, char **text,
                             size_t *length, saker_error *error) {
    json_object *parsed;
    saker_error fault;
    if (parse_strictly(reply->text, &parsed, &fault) == SAKER_ERROR_MEMORY)
        return sk_fail_memory(error);
    sk_buffer json = {0};
    put_string(&json, "{\"mode\":", "naive_autoregressive");
    put_milliseconds(&json, ",\"elapsed_ms\":", reply->seconds);
    put_number(&json, ",\"tokens_per_second\":",
               round((double)reply->tokens / reply->seconds * 100) / 100);
    sk_buffer_printf(&json, ",\"total_tokens\":%zu,\"sequential_forward_passes\":%zu,\"raw_text\":",
                     reply->tokens, reply->steps);
    sk_append_string(&json, reply->text);
    put_flag(&json, ",\"is_valid_json\":", parsed);
    if (parsed)
        put_parsed(&json, reply->text);
    else
        put_string(&json, ",\"parsed_json\":null,\"parse_error\":", fault.message);
    size_t faults = put_missing(&json, schema, parsed);
    faults += put_invalid(&json, schema, parsed);
    put_flag(&json, ",\"schema_match\":", parsed && !faults);
    sk_buffer_append_text(&json, ",\"has_calibrated_probabilities\":false}");
    json_object_put(parsed);
    return hand_over(&json, text, length, error);
}
