#include "server/decide/task.h"

#include <stdlib.h>
#include <string.h>

#include "server/clock.h"
#include "server/inbox.h"
#include "server/service.h"
#include "server/tokens.h"
#include "server/watch.h"

struct decide_task {
    http_exchange *exchange;
    server_service *service;
    task_request asked;
    const char *schema; /* as JSON */
    size_t fields;
    queue_place place;
    server_inbox inbox; /* carries the body */
    pthread_t thread;
    atomic_bool is_abandoned;

    /* Of the connection's thread. */
    bool has_thread, has_ended;
    server_text *out;

    /* Of the task's thread, until it has posted its end. */
    server_watch watch;
    server_fault fault;
    cached_decider *parallel, *naive;
    bool is_compared; /* with the naive mode, so its time must be its own */
    saker_decision *decision;
    saker_decision_info figures;
    size_t batch_size;
    double waited_seconds, naive_started;
    server_text naive_text;
    size_t naive_tokens;
};

/* On the task's thread. */

static bool should_stop(void *user) {
    decide_task *self = user;
    return self->is_abandoned || watch_should_stop(&self->watch);
}

/* A limit that is passed here is the context's, and is said to be passed by `long_field`. */
static bool check(decide_task *self, saker_status status, const saker_error *error,
                  const char *long_field, const char *field) {
    if (status == SAKER_ERROR_CANCELLED)
        watch_explain_stop(self->service, &self->fault);
    if (status != SAKER_ERROR_LIMIT || self->fault.status)
        return fault_check(&self->fault, status, error, field);
    fault_check(&self->fault, status, error, long_field);
    self->fault.code = FAULT_CONTEXT_LENGTH;
    return false;
}

/* Frees `text`. */
static void post(decide_task *self, server_text *text) {
    if (text->failed)
        fault_set_memory(&self->fault);
    if (!self->fault.status)
        inbox_put(&self->inbox, (inbox_letter){.kind = INBOX_TEXT, .size = text->length},
                  text->data, self->asked.stream);
    text_free(text);
}

/* Fills `entry` if it is empty. Returns false after a failure. */
static bool borrow(decide_task *self, const saker_profile *profile, cached_decider **entry) {
    if (self->fault.status || *entry)
        return !self->fault.status;
    saker_error error;
    saker_status status =
        deciders_borrow(&self->service->deciders, self->schema, profile, entry, &error);
    return check(self, status, &error, self->asked.schema_field, profile ? "profile" : NULL);
}

static bool decide_with(decide_task *self, cached_decider *entry, saker_decide_options options) {
    options.size = sizeof options;
    options.cancel = should_stop;
    options.user = self;
    saker_decision_free(self->decision);
    self->decision = NULL;
    saker_error error;
    saker_text text = {self->asked.text, self->asked.length};
    saker_status status = !self->is_compared && self->place.tokens <= BATCH_MAX_TOKENS
                              ? batch_decide(&entry->batches, entry->decider, text, &options,
                                             &self->decision, &self->batch_size, &error)
                              : saker_decide(entry->decider, text.data, text.length, &options,
                                             &self->decision, &error);
    if (status == SAKER_OK)
        entry->is_warm = true;
    return check(self, status, &error, self->asked.text_field, NULL);
}

const saker_decision *task_decide(decide_task *task) {
    if (!borrow(task, task->asked.profile, &task->parallel) ||
        !decide_with(task, task->parallel, task->asked.options))
        return NULL;
    saker_decision_describe(task->decision, &task->figures);
    return task->decision;
}

void task_warm_up(decide_task *task) {
    task->is_compared = true;
    if (borrow(task, task->asked.profile, &task->parallel)) /* even if warm, for the bias */
        decide_with(task, task->parallel, task->asked.options);
    if (borrow(task, NULL, &task->naive) && !task->naive->is_warm)
        decide_with(task, task->naive, (saker_decide_options){.keep_bias = true});
}

static void on_token(void *user, const char *text, size_t length) {
    decide_task *self = user;
    self->naive_tokens++;
    if (!self->asked.stream)
        return;
    text_append(&self->naive_text, text, length);
    server_text event = {.failed = self->naive_text.failed};
    http_event_begin(&event, NULL);
    text_json(&event, "{'type':'token','token':%.*s,'accumulated':%.*s", (int)length, text,
              TEXT_ARGUMENTS(self->naive_text));
    text_json(&event, "'token_count':%zu,'elapsed_ms':%g}", self->naive_tokens,
              (clock_seconds() - self->naive_started) * 1e3);
    http_event_end(&event);
    post(self, &event);
}

void task_write_naive(decide_task *task, server_text *out) {
    if (!borrow(task, NULL, &task->naive))
        return;
    saker_naive_options options = {
        .size = sizeof options, .on_token = on_token, .cancel = should_stop, .user = task};
    char *json = NULL;
    size_t length;
    saker_error error;
    task->naive_started = clock_seconds();
    saker_status status = saker_decide_naive(task->naive->decider, task->asked.text,
                                             task->asked.length, &options, &json, &length, &error);
    if (check(task, status, &error, task->asked.text_field, NULL)) {
        task->naive->is_warm = true;
        text_append_json(out, json, length);
    }
    saker_free(json);
}

static bool await_turn(decide_task *self) {
    double start = clock_seconds();
    bool may_run = false;
    while (!may_run && !should_stop(self))
        may_run = queue_may_run(&self->service->decisions, &self->place);
    self->waited_seconds = clock_seconds() - start;
    return may_run;
}

static void *run(void *user) {
    decide_task *self = user;
    server_text out = {0};
    if (await_turn(self))
        self->asked.work(self, &self->asked, &out);
    else
        watch_explain_stop(self->service, &self->fault);
    saker_decision_free(self->decision);
    deciders_return(&self->service->deciders, self->parallel);
    deciders_return(&self->service->deciders, self->naive);
    queue_leave(&self->service->decisions, &self->place);
    self->service->decided++;
    self->service->decided_tokens += self->figures.prompt_tokens;
    self->service->decided_cached_tokens += self->figures.reused_tokens;
    post(self, &out);
    inbox_put(&self->inbox, (inbox_letter){.kind = INBOX_END}, NULL, true);
    return NULL;
}

/* On the connection's thread. */

static void read_letter(void *user, const inbox_letter *letter, const char *bytes) {
    decide_task *self = user;
    server_fault *fault = http_fault(self->exchange);
    text_append(self->out, bytes, letter->size);
    self->has_ended = letter->kind == INBOX_END;
    if (self->has_ended && !fault->status)
        *fault = self->fault;
}

/* Reads letters for one heartbeat, or until a stream has events to send. */
static bool produce_body(void *user, server_text *out) {
    decide_task *self = user;
    double end = clock_seconds() + http_heartbeat_seconds(self->exchange);
    self->out = out;
    do {
        if (!inbox_read(&self->inbox, read_letter, self))
            fault_set_memory(http_fault(self->exchange));
        if (self->has_ended || http_fault(self->exchange)->status)
            return false;
    } while (self->asked.stream ? !out->length && clock_seconds() < end
                                : out->length || clock_seconds() < end);
    return true;
}

static bool produce_events(void *user, server_text *out) {
    const server_fault *fault = http_fault(((decide_task *)user)->exchange);
    bool goes_on = produce_body(user, out);
    if (fault->status) {
        http_event_begin(out, NULL);
        text_json(out, "{'type':'error','error':{'message':%s,'code':%s}}", fault->message,
                  fault->code);
        http_event_end(out);
    } else if (goes_on && !out->length) {
        text_printf(out, ": waiting\n\n");
    }
    return goes_on;
}

static void release_task(void *user) {
    decide_task *self = user;
    self->is_abandoned = true;
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    http_log(self->exchange, "fields=%zu", self->fields);
    if (self->figures.prompt_tokens)
        http_log(self->exchange, "prompt=%zu cached=%zu suffix=%zu", self->figures.prompt_tokens,
                 self->figures.reused_tokens, self->figures.suffix_tokens);
    if (self->batch_size > 1)
        http_log(self->exchange, "batch=%zu", self->batch_size);
    if (self->naive_tokens)
        http_log(self->exchange, "generated=%zu", self->naive_tokens);
    http_log(self->exchange, "waited=%.3fs", self->waited_seconds);
    text_free(&self->naive_text);
    inbox_free(&self->inbox);
    free(self);
}

/* Finds the faults that need no decider, so that those never wait in the queue. */
static void check_request(decide_task *self) {
    const task_request *asked = &self->asked;
    server_fault *fault = http_fault(self->exchange);
    saker_prompt *text = tokens_new_prompt(self->exchange);
    self->schema = asked->schema
                       ? json_object_to_json_string_ext(asked->schema, JSON_C_TO_STRING_PLAIN)
                       : saker_schema_json(saker_profile_schema(asked->profile));
    if (!text || !self->schema) {
        fault_set_memory(fault);
        return;
    }
    saker_schema *schema = NULL;
    saker_error error;
    if (fault_check(fault, saker_schema_parse(self->schema, strlen(self->schema), &schema, &error),
                    &error, asked->schema_field)) {
        self->fields = saker_schema_field_count(schema);
        fault_check(fault,
                    saker_encode(self->service->main.tokenizer, asked->text, asked->length,
                                 SAKER_ENCODE_PLAIN, text, &error),
                    &error, asked->text_field);
    }
    saker_schema_free(schema);
    tokens_check_length(self->exchange, text->count, asked->text_field);
    self->place.tokens = text->count;
}

static bool start_thread(decide_task *self) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    self->has_thread = pthread_attr_setstacksize(&attributes, SERVICE_STACK_BYTES) == 0 &&
                       pthread_create(&self->thread, &attributes, run, self) == 0;
    pthread_attr_destroy(&attributes);
    return self->has_thread;
}

static void start(decide_task *self) {
    decide_queue *queue = &self->service->decisions;
    if (!queue_join(queue, &self->place)) {
        fault_set(http_fault(self->exchange), 429, "queue_full",
                  "the queue is full, with %zu decisions", queue->max_count);
    } else if (!start_thread(self)) {
        queue_leave(queue, &self->place);
        fault_set_memory(http_fault(self->exchange));
    } else if (self->asked.stream) {
        http_respond_events(self->exchange, produce_events, self);
    } else {
        http_respond_patiently(self->exchange, produce_body, self);
    }
}

void task_respond(http_exchange *exchange, const task_request *request) {
    if (http_fault(exchange)->status)
        return;
    decide_task *self = malloc(sizeof *self);
    if (self)
        *self = (decide_task){.exchange = exchange,
                              .service = http_service(exchange),
                              .asked = *request,
                              .inbox = INBOX_INITIALIZER,
                              .watch.exchange = exchange,
                              .figures.size = sizeof self->figures};
    self = http_keep(exchange, self, release_task);
    if (!self)
        return;
    check_request(self);
    if (!http_fault(exchange)->status)
        start(self);
}
