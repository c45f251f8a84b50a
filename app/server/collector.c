#include "server/collector.h"

#include <stdlib.h>
#include <string.h>

#include "server/random.h"

static void emit(reply_collector *collector, reply_event event) {
    event.choice = collector->index;
    if (!collector->fault->status)
        collector->on_event(collector->user, &event);
}

/* Returns `items` with room for one more than `count`, or NULL. Capacities are powers of two. */
static void *grow(void *items, size_t count, size_t size) {
    return count & (count - 1) ? items : realloc(items, (count ? 2 * count : 1) * size);
}

static void add_part(reply_collector *collector, server_text *part, reply_event event) {
    if (!event.length)
        return;
    text_append(part, event.text, event.length);
    if (part->failed)
        fault_set_memory(collector->fault);
    emit(collector, event);
}

static void start_call(reply_collector *collector, const char *name, size_t length) {
    reply_choice *choice = collector->choice;
    reply_call *calls = grow(choice->calls, choice->call_count, sizeof *calls);
    if (!calls) {
        fault_set_memory(collector->fault);
        return;
    }
    choice->calls = calls;
    reply_call *call = &calls[choice->call_count++];
    *call = (reply_call){.name = strndup(name, length)};
    if (!call->name)
        fault_set_memory(collector->fault);
    random_id(call->id, sizeof call->id, collector->fault);
    emit(collector, (reply_event){.kind = REPLY_CALL, .index = choice->call_count - 1});
}

static void on_part(void *user, const saker_reply_event *part) {
    reply_collector *collector = user;
    reply_choice *choice = collector->choice;
    reply_event event = {.text = part->text, .length = part->length};
    if (collector->fault->status)
        return;
    switch (part->part) {
    case SAKER_REPLY_REASONING:
        event.kind = REPLY_REASONING;
        collector->reasoning_tokens = collector->tokens;
        add_part(collector, &choice->reasoning, event);
        break;
    case SAKER_REPLY_CONTENT:
        event.kind = REPLY_CONTENT;
        add_part(collector, &choice->content, event);
        break;
    case SAKER_REPLY_CALL_START: start_call(collector, part->text, part->length); break;
    case SAKER_REPLY_ARGUMENTS:
        event.kind = REPLY_ARGUMENTS;
        event.index = choice->call_count - 1;
        add_part(collector, &choice->calls[event.index].arguments, event);
        break;
    case SAKER_REPLY_CALL_END: break;
    case SAKER_REPLY_CALL_BROKEN: collector->has_broken_call = true; break;
    }
}

void collector_use_format(reply_collector *collector, const saker_reply_format *format) {
    saker_error error;
    fault_check(collector->fault,
                saker_reply_parser_create(format, on_part, collector, &collector->parser, &error),
                &error, NULL);
}

void collector_add_text(reply_collector *collector, const char *text, size_t length) {
    saker_error error;
    collector->tokens++;
    if (collector->parser)
        fault_check(collector->fault,
                    saker_reply_parser_feed(collector->parser, text, length, &error), &error, NULL);
    else
        add_part(collector, &collector->choice->content,
                 (reply_event){.kind = REPLY_CONTENT, .text = text, .length = length});
}

void collector_add_logprob(reply_collector *collector, reply_candidate chosen, const char *top,
                           size_t top_count) {
    reply_choice *choice = collector->choice;
    reply_logprob *logprobs = grow(choice->logprobs, choice->logprob_count, sizeof *logprobs);
    if (logprobs)
        choice->logprobs = logprobs;
    reply_candidate *copy = logprobs && top_count ? malloc(top_count * sizeof *copy) : NULL;
    if (!logprobs || (top_count && !copy)) {
        fault_set_memory(collector->fault);
        return;
    }
    if (copy)
        memcpy(copy, top, top_count * sizeof *copy);
    logprobs[choice->logprob_count++] = (reply_logprob){chosen, copy, top_count};
    emit(collector, (reply_event){.kind = REPLY_LOGPROB, .index = choice->logprob_count - 1});
}

void collector_flush(reply_collector *collector) {
    saker_error error;
    if (collector->parser)
        fault_check(collector->fault, saker_reply_parser_finish(collector->parser, &error), &error,
                    NULL);
}

/* A call that a stop string cut short counts as cut by length, which tells clients not to run it.
 */
void collector_finish(reply_collector *collector, saker_finish finish, const char *stop) {
    reply_choice *choice = collector->choice;
    if (finish == SAKER_FINISH_LENGTH || collector->has_broken_call)
        choice->finish = REPLY_LENGTH;
    else if (choice->call_count)
        choice->finish = REPLY_CALLS;
    else
        choice->finish = stop ? REPLY_STOP : REPLY_ENDED;
    choice->stop = choice->finish == REPLY_STOP ? stop : NULL;
    emit(collector, (reply_event){.kind = REPLY_FINISH});
}

void collector_free(reply_collector *collector) {
    reply_choice *choice = collector->choice;
    saker_reply_parser_free(collector->parser);
    for (size_t i = 0; i < choice->call_count; i++) {
        free(choice->calls[i].name);
        text_free(&choice->calls[i].arguments);
    }
    for (size_t i = 0; i < choice->logprob_count; i++)
        free(choice->logprobs[i].top);
    free(choice->calls);
    free(choice->logprobs);
    text_free(&choice->reasoning);
    text_free(&choice->content);
}
