#include "server/job.h"

#include <math.h>
#include <stdlib.h>

#include "server/clock.h"
#include "server/collector.h"
#include "server/inbox.h"
#include "server/random.h"
#include "server/service.h"
#include "server/watch.h"

typedef struct job job;

/* One choice: a request to the scheduler. */
typedef struct job_run {
    job *job;
    saker_request *request; /* NULL once its result has been taken */
    reply_collector collector;
    size_t reused_tokens;
} job_run;

struct job {
    http_exchange *exchange;
    server_fault *fault;
    job_request asked;
    server_reply reply;
    job_run *runs; /* [reply.choice_count] */
    size_t unfinished;
    double started;
    server_inbox inbox;
    server_text *out;   /* where a stream's events go; NULL until it has begun */
    server_watch watch; /* of the scheduler's thread */
};

/* On the scheduler's thread. */

static void post(job_run *run, inbox_letter letter, const void *bytes) {
    letter.choice = run->collector.index;
    inbox_put(&run->job->inbox, letter, bytes,
              letter.kind == INBOX_END || (letter.kind == INBOX_TEXT && run->job->asked.stream));
}

static bool on_token(void *run, saker_token token, const char *text, size_t length) {
    post(run, (inbox_letter){.kind = INBOX_TEXT, .token = token, .size = length}, text);
    return false;
}

static bool is_end_token(const job *self, saker_token token) {
    const saker_tokenizer_info *info = &self->reply.served->tokenizer_info;
    for (size_t i = 0; i < info->end_token_count; i++)
        if (info->end_tokens[i] == token)
            return !self->asked.sampling.options.ignore_eos;
    return false;
}

static void on_logprob(void *user, const saker_logprob *scored, bool in_prompt) {
    job_run *run = user;
    if (in_prompt || run->job->asked.scores_end_token || !is_end_token(run->job, scored->token))
        post(run,
             (inbox_letter){.kind = INBOX_LOGPROB,
                            .token = scored->token,
                            .logprob = scored->logprob,
                            .size = scored->top_count * sizeof *scored->top},
             scored->top);
}

static void on_end(void *run) {
    post(run, (inbox_letter){.kind = INBOX_END}, NULL);
}

static bool should_cancel(void *run) {
    return watch_should_stop(&((job_run *)run)->job->watch);
}

/* On the connection's thread. */

static void write_event(void *user, const reply_event *event) {
    job *self = user;
    if (self->out)
        self->asked.writer->write_event(self->asked.state, &self->reply, event, self->out);
}

/* The choices of a prompt share its prefill, so the one that reused least tells what was cached. */
static size_t count_cached_tokens(const job *self) {
    size_t choices = self->asked.sampling.choices, total = 0;
    for (size_t prompt = 0; prompt < self->asked.prompt_count; prompt++) {
        size_t least = SIZE_MAX;
        for (size_t i = prompt * choices; i < (prompt + 1) * choices; i++)
            least = self->runs[i].reused_tokens < least ? self->runs[i].reused_tokens : least;
        total += least;
    }
    return total;
}

static void add_skip(const job_run *run, const saker_skip_report *its) {
    server_service *service = http_service(run->job->exchange);
    saker_skip_report *all = &run->job->reply.usage.skip;
    if (run->collector.index == 0) {
        all->measured = its->measured;
        all->nci = its->nci;
        all->fidelity = its->fidelity;
    }
    all->early |= its->early;
    all->saved_layers += its->saved_layers;
    service->early_exits += its->early;
    service->saved_layers += its->saved_layers;
}

/* Waits for the run's end, and adds it to the usage. */
static saker_status take_result(job_run *run, saker_generation *result, saker_error *error) {
    reply_usage *usage = &run->job->reply.usage;
    saker_status status = saker_request_wait(run->request, result, error);
    saker_request_free(run->request);
    run->request = NULL;
    run->reused_tokens = result->reused_tokens;
    usage->completion_tokens += result->count;
    usage->drafted_tokens += result->drafted;
    usage->accepted_tokens += result->accepted;
    add_skip(run, &result->skip);
    usage->cached_tokens = count_cached_tokens(run->job);
    usage->prefill_seconds = fmax(usage->prefill_seconds, result->prefill_seconds);
    usage->decode_seconds = fmax(usage->decode_seconds, result->decode_seconds);
    usage->elapsed_seconds = clock_seconds() - run->job->started;
    return status;
}

static void finish_run(job_run *run) {
    job *self = run->job;
    saker_generation result = {.size = sizeof result};
    saker_error error;
    fault_check(self->fault, take_result(run, &result, &error), &error, NULL);
    if (result.finish == SAKER_FINISH_CANCELLED)
        watch_explain_stop(http_service(self->exchange), self->fault);

    const char *const *stop = self->asked.sampling.options.stop;
    collector_flush(&run->collector);
    self->reply.usage.reasoning_tokens += run->collector.reasoning_tokens;
    self->unfinished--;
    collector_finish(&run->collector, result.finish,
                     result.finish == SAKER_FINISH_STOP ? stop[result.stop_index] : NULL);
    saker_generation_clear(&result);
}

static void read_letter(void *user, const inbox_letter *letter, const char *bytes) {
    job *self = user;
    job_run *run = &self->runs[letter->choice];
    if (letter->kind == INBOX_TEXT)
        collector_add_text(&run->collector, bytes, letter->size);
    else if (letter->kind == INBOX_LOGPROB)
        collector_add_logprob(&run->collector, (reply_candidate){letter->token, letter->logprob},
                              bytes, letter->size / sizeof(saker_alternative));
    else
        finish_run(run);
}

/* Reads letters for one heartbeat, or until there are events to send. Returns whether there is more
 * to come. */
static bool advance(job *self) {
    double end = clock_seconds() + http_heartbeat_seconds(self->exchange);
    do {
        if (!inbox_read(&self->inbox, read_letter, self))
            fault_set_memory(self->fault);
        if (!self->unfinished || self->fault->status)
            return false;
    } while (clock_seconds() < end && !(self->out && self->out->length));
    return true;
}

static void write_heartbeat(job *self) {
    size_t choice = 0;
    while (self->reply.choices[choice].finish != REPLY_UNFINISHED)
        choice++;
    collector_emit(&self->runs[choice].collector, (reply_event){.kind = REPLY_HEARTBEAT});
}

static bool produce_events(void *user, server_text *out) {
    job *self = user;
    if (!self->out) {
        self->out = out;
        write_event(self, &(reply_event){.kind = REPLY_BEGIN});
        return true;
    }
    bool goes_on = advance(self);
    if (self->fault->status)
        write_event(self, &(reply_event){.kind = REPLY_FAULT, .fault = self->fault});
    else if (!goes_on)
        write_event(self, &(reply_event){.kind = REPLY_END});
    else if (!out->length)
        write_heartbeat(self);
    return goes_on;
}

static bool produce_whole(void *user, server_text *out) {
    job *self = user;
    bool goes_on = advance(self);
    if (!goes_on && !self->fault->status)
        self->asked.writer->write_whole(self->asked.state, &self->reply, out);
    return goes_on;
}

static void cancel_runs(job *self) {
    for (size_t i = 0; i < self->reply.choice_count; i++)
        if (self->runs[i].request)
            saker_request_cancel(self->runs[i].request);
}

static void release_job(void *user) {
    job *self = user;
    cancel_runs(self);
    for (size_t i = 0; i < self->reply.choice_count; i++) {
        saker_generation result = {.size = sizeof result};
        if (self->runs[i].request)
            take_result(&self->runs[i], &result, NULL);
        saker_generation_clear(&result);
        collector_free(&self->runs[i].collector);
    }
    const reply_usage *usage = &self->reply.usage;
    http_log(self->exchange, "prompt=%zu cached=%zu generated=%zu prefill=%.3fs decode=%.3fs",
             usage->prompt_tokens, usage->cached_tokens, usage->completion_tokens,
             usage->prefill_seconds, usage->decode_seconds);
    if (usage->skip.measured)
        http_log(self->exchange, "mode=%s nci=%.3f saved_layers=%lld", reply_mode(&self->reply),
                 usage->skip.nci, (long long)usage->skip.saved_layers);
    inbox_free(&self->inbox);
    free(self);
}

static void submit_run(job_run *run) {
    job *self = run->job;
    const server_sampling *sampling = &self->asked.sampling;
    saker_token_span prompt = self->asked.prompts[run->collector.index / sampling->choices];
    saker_generate_options options = sampling->options;
    options.choice = (uint32_t)(run->collector.index % sampling->choices);
    options.logprobs = sampling->logprobs;
    options.top_logprobs = sampling->top_logprobs;
    options.on_token = on_token;
    options.on_logprob = on_logprob;
    options.cancel = should_cancel;
    options.user = run;

    saker_error error;
    saker_status status =
        saker_scheduler_submit(self->reply.served->scheduler, prompt.tokens, prompt.count, &options,
                               on_end, &run->request, &error);
    if (status == SAKER_ERROR_BUSY)
        fault_set(self->fault, 429, "queue_full", "%s", error.message);
    fault_check(self->fault, status, &error, NULL);
}

static job *create_job(http_exchange *exchange, const job_request *request, size_t count) {
    reply_choice *choices = http_allocate(exchange, count, sizeof *choices);
    job_run *runs = http_allocate(exchange, count, sizeof *runs);
    job *self = choices && runs ? malloc(sizeof *self) : NULL;
    if (!self) {
        fault_set_memory(http_fault(exchange));
        return NULL;
    }
    *self = (job){.exchange = exchange,
                  .fault = http_fault(exchange),
                  .asked = *request,
                  .reply = {.served = http_model(exchange),
                            .choice = http_choice(exchange),
                            .model = http_service(exchange)->name,
                            .created = time(NULL),
                            .choices = choices,
                            .choice_count = count},
                  .runs = runs,
                  .unfinished = count,
                  .started = clock_seconds() - http_choice(exchange)->route.seconds,
                  .inbox = INBOX_INITIALIZER,
                  .watch.exchange = exchange};
    random_id(self->reply.id, sizeof self->reply.id, self->fault);
    for (size_t i = 0; i < request->prompt_count; i++)
        self->reply.usage.prompt_tokens += request->prompts[i].count;
    for (size_t i = 0; i < count; i++) {
        runs[i].job = self;
        runs[i].collector = (reply_collector){.choice = &choices[i],
                                              .index = i,
                                              .fault = self->fault,
                                              .on_event = write_event,
                                              .user = self};
        if (request->format)
            collector_use_format(&runs[i].collector, request->format);
    }
    return http_keep(exchange, self, release_job);
}

void job_respond(http_exchange *exchange, const job_request *request) {
    server_fault *fault = http_fault(exchange);
    size_t count = request->prompt_count * request->sampling.choices;
    size_t most = http_model(exchange)->max_replies;
    if (count > most)
        fault_set(fault, 400, NULL, "the request asks for %zu choices, and the queue holds %zu",
                  count, most);
    job *self = fault->status ? NULL : create_job(exchange, request, count);
    if (!self)
        return;
    choice_apply(exchange, &self->asked.sampling.options);
    for (size_t i = 0; i < count && !fault->status; i++)
        submit_run(&self->runs[i]);
    if (fault->status)
        cancel_runs(self);
    else if (request->stream)
        http_respond_events(exchange, produce_events, self);
    else
        http_respond_patiently(exchange, produce_whole, self);
}
