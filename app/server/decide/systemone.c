/* POST /v1/systemone: typed questions about a state, which become the fields of a schema. */
#include <math.h>
#include <string.h>

#include "server/decide/decide.h"
#include "server/decide/task.h"
#include "server/service.h"

enum { LEAST_LEVELS = 2, MOST_LEVELS = 10 };

typedef enum question_type { NOUL, CHOICE, SCORE } question_type;

static const char *const TYPE_NAMES[] = {"noul", "choice", "score", NULL};

/* The request */

/* A string as it is, and an object or a list as JSON. NULL if it is absent. */
static const char *read_content(server_field field, size_t *length) {
    *length = 0;
    if (field_is(field, json_type_object) || field_is(field, json_type_array)) {
        const char *json = json_object_to_json_string_length(
            field.json, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, length);
        if (!json)
            fault_set_memory(field.fault);
        return json;
    }
    if (field.json && !field_is(field, json_type_string))
        field_fail(field, "must be a string, an object or a list");
    return field_text(field, length);
}

static void add_to_description(server_field content, const char *label, server_text *description) {
    size_t length;
    const char *text = read_content(content, &length);
    if (!text)
        return;
    text_printf(description, "%s%s", description->length ? " " : "", label);
    text_append(description, text, length);
}

static void write_choice(const char *name, server_field description, server_text *out) {
    size_t length;
    const char *text = read_content(description, &length);
    text_json(out, "%s:%.*s", name, (int)length, text);
}

static void write_options(server_field criteria, server_text *out) {
    if (!field_object(criteria))
        return;
    if (!json_object_object_length(criteria.json))
        field_fail(criteria, "must not be empty");
    json_object_object_foreach(criteria.json, option, value) {
        (void)value;
        write_choice(option, field_get(criteria, option), out);
    }
}

static void write_levels(server_field criteria, server_text *out) {
    size_t count = field_count(criteria, MOST_LEVELS);
    if (count < LEAST_LEVELS)
        field_fail(criteria, "must have at least %d items", LEAST_LEVELS);
    for (size_t i = 0; i < count; i++)
        write_choice((char[]){(char)('0' + i), '\0'}, field_item(criteria, i), out);
}

static void write_field(server_field question, server_text *out) {
    question_type type = field_choice(field_required(question, "type"), TYPE_NAMES, NOUL);
    server_text description = {0};
    add_to_description(field_get(question, "instructions"), "", &description);
    if (type == NOUL) {
        server_field criteria = field_get(question, "criteria");
        add_to_description(field_get(criteria, "true"), "True if: ", &description);
        add_to_description(field_get(criteria, "false"), "False if: ", &description);
        text_json(out, "{'type':'boolean'");
    } else {
        text_json(out, "{'type':'enum','choices':{");
        (type == CHOICE ? write_options : write_levels)(field_required(question, "criteria"), out);
        text_json(out, "}");
    }
    text_json(out, "'description':%.*s}", TEXT_ARGUMENTS(description));
    out->failed |= description.failed;
    text_free(&description);
}

/* It has the form of a preset, so that no question's name can be taken for one of a preset's. */
static json_object *read_schema(http_exchange *exchange, server_field questions) {
    if (!field_object(questions))
        return NULL;
    if (!json_object_object_length(questions.json))
        field_fail(questions, "must not be empty");
    server_text schema = {0};
    text_json(&schema, "{'id':'questions','schema':{");
    json_object_object_foreach(questions.json, name, value) {
        (void)value;
        text_json(&schema, "%s:", name);
        write_field(field_required(questions, name), &schema);
    }
    text_json(&schema, "}}");
    return http_parse(exchange, &schema);
}

/* The reply */

/* 0 if all options are as likely, and 1 if one is certain. */
static double confidence_in_choice(const saker_answer *answer, size_t count) {
    double best = answer->probabilities[answer->choice], options = (double)count;
    return count == 1 ? 1 : fmax(0, (best * options - 1) / (options - 1));
}

/* Falls from 1 with the mean distance from the likeliest level, and reaches 0 at the mean distance
 * that equally likely levels have from their middle. */
static double confidence_in_score(const saker_answer *answer, size_t count) {
    double spread = 0, even_spread = 0, levels = (double)count;
    for (size_t i = 0; i < count; i++) {
        spread += answer->probabilities[i] * fabs((double)i - (double)answer->choice);
        even_spread += fabs((double)i - (levels - 1) / 2) / levels;
    }
    return fmax(0, 1 - spread / even_spread);
}

static void write_choice_answer(json_object *criteria, const saker_answer *answer,
                                server_text *out) {
    const char *chosen = NULL;
    size_t count = 0;
    text_json(out, "'probabilities':{");
    json_object_object_foreach(criteria, option, value) {
        (void)value;
        chosen = count == answer->choice ? option : chosen;
        text_json(out, "%s:%g", option, answer->probabilities[count++]);
    }
    text_json(out, "},'choice':%s,'confidence':%g", chosen, confidence_in_choice(answer, count));
}

static void write_score_answer(json_object *criteria, const saker_answer *answer,
                               server_text *out) {
    size_t count = json_object_array_length(criteria);
    double score = 0;
    text_json(out, "'legend':{");
    for (size_t i = 0; i < count; i++)
        text_json(out, "'%zu':%p", i, (void *)json_object_array_get_idx(criteria, i));
    text_json(out, "},'probabilities':{");
    for (size_t i = 0; i < count; i++) {
        text_json(out, "'%zu':%g", i, answer->probabilities[i]);
        score += (double)i * answer->probabilities[i];
    }
    text_json(out, "},'score':%g,'confidence':%g", score, confidence_in_score(answer, count));
}

static void write_answer(json_object *question, const saker_answer *answer, server_text *out) {
    const char *type = json_object_get_string(json_object_object_get(question, "type"));
    json_object *criteria = json_object_object_get(question, "criteria");
    text_json(out, "{'type':%s", type);
    if (strcmp(type, TYPE_NAMES[NOUL]) == 0)
        text_json(out, "'noul':%g", answer->probabilities[0]);
    else if (strcmp(type, TYPE_NAMES[CHOICE]) == 0)
        write_choice_answer(criteria, answer, out);
    else
        write_score_answer(criteria, answer, out);
    text_json(out, "}");
}

typedef struct reply_source {
    const char *model;
    json_object *questions;
} reply_source;

static void work(decide_task *task, const task_request *request, server_text *out) {
    const reply_source *source = request->user;
    const saker_decision *decision = task_decide(task);
    if (!decision)
        return;
    text_json(out, "{'model':%s,'answers':{", source->model);
    size_t field = 0;
    json_object_object_foreach(source->questions, name, question) {
        text_json(out, "%s:", name);
        write_answer(question, saker_decision_answer(decision, field++), out);
    }
    saker_decision_info info = {.size = sizeof info};
    saker_decision_describe(decision, &info);
    text_json(out, "},'usage':{'input_tokens':%zu,'output_tokens':0}}",
              info.prompt_tokens + info.suffix_tokens);
}

void systemone_answer(http_exchange *exchange) {
    server_field body = http_body(exchange), questions = field_required(body, "questions");
    for (const char *const *name = (const char *[]){"assets", "files", "images", NULL}; *name;
         name++)
        field_refuse(field_get(body, *name));
    reply_source *source = http_allocate(exchange, 1, sizeof *source);
    if (!source)
        return;
    *source = (reply_source){http_service(exchange)->name, questions.json};
    task_request request = {.text_field = "state",
                            .schema_field = "questions",
                            .options.expand_all = true,
                            .work = work,
                            .user = source};
    request.text = read_content(field_required(body, "state"), &request.length);
    request.schema = read_schema(exchange, questions);
    task_respond(exchange, &request);
}
