#include "server/collector.h"

#include <stdlib.h>
#include <string.h>

#include "server/random.h"

static reply_part *last_part(const reply_collector *collector) {
    const reply_choice *choice = collector->choice;
    return choice->part_count ? &choice->parts[choice->part_count - 1] : NULL;
}

void collector_emit(reply_collector *collector, reply_event event) {
    event.choice = collector->index;
    event.part = last_part(collector);
    if (!collector->fault->status)
        collector->on_event(collector->user, &event);
}

/* Returns `items` with room for one more than `count`, or NULL. Capacities are powers of two. */
static void *grow(void *items, size_t count, size_t size) {
    return count & (count - 1) ? items : realloc(items, (count ? 2 * count : 1) * size);
}

static void end_part(reply_collector *collector, reply_part_state state) {
    reply_part *part = last_part(collector);
    if (!part || part->state != REPLY_GROWING)
        return;
    part->state = state;
    collector_emit(collector, (reply_event){.kind = REPLY_PART_END});
}

/* `name` is [length] for a call, and else NULL. */
static void begin_part(reply_collector *collector, reply_part_kind kind, const char *name,
                       size_t length) {
    reply_choice *choice = collector->choice;
    end_part(collector, REPLY_WHOLE);
    reply_part *parts = grow(choice->parts, choice->part_count, sizeof *parts);
    if (!parts) {
        fault_set_memory(collector->fault);
        return;
    }
    choice->parts = parts;
    reply_part *part = &parts[choice->part_count++];
    *part = (reply_part){
        .kind = kind, .name = name ? strndup(name, length) : NULL, .call = choice->call_count};
    choice->call_count += kind == REPLY_CALL;
    if (name && !part->name)
        fault_set_memory(collector->fault);
    random_id(part->id, sizeof part->id, collector->fault);
    collector_emit(collector, (reply_event){.kind = REPLY_PART_BEGIN});
}

static void add_text(reply_collector *collector, reply_part_kind kind, const char *text,
                     size_t length) {
    if (length && (!last_part(collector) || last_part(collector)->kind != kind))
        begin_part(collector, kind, NULL, 0);
    if (!length || collector->fault->status)
        return;
    server_text *whole = &last_part(collector)->text;
    text_append(whole, text, length);
    if (whole->failed)
        fault_set_memory(collector->fault);
    collector_emit(collector,
                   (reply_event){.kind = REPLY_PART_TEXT, .text = text, .length = length});
}

static void on_parsed(void *user, const saker_reply_event *event) {
    reply_collector *collector = user;
    const char *text = event->text;
    switch (event->part) {
    case SAKER_REPLY_REASONING:
        collector->reasoning_tokens = collector->tokens;
        add_text(collector, REPLY_REASONING, text, event->length);
        break;
    case SAKER_REPLY_CONTENT: add_text(collector, REPLY_CONTENT, text, event->length); break;
    case SAKER_REPLY_CALL_START: begin_part(collector, REPLY_CALL, text, event->length); break;
    case SAKER_REPLY_ARGUMENTS: add_text(collector, REPLY_CALL, text, event->length); break;
    case SAKER_REPLY_CALL_END: end_part(collector, REPLY_WHOLE); break;
    case SAKER_REPLY_CALL_BROKEN:
        collector->has_broken_call = true;
        end_part(collector, REPLY_CUT_SHORT);
        break;
    }
}

void collector_use_format(reply_collector *collector, const saker_reply_format *format) {
    saker_error error;
    fault_check(collector->fault,
                saker_reply_parser_create(format, on_parsed, collector, &collector->parser, &error),
                &error, NULL);
}

void collector_add_text(reply_collector *collector, const char *text, size_t length) {
    saker_error error;
    collector->tokens++;
    if (collector->parser)
        fault_check(collector->fault,
                    saker_reply_parser_feed(collector->parser, text, length, &error), &error, NULL);
    else
        add_text(collector, REPLY_CONTENT, text, length);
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
}

void collector_flush(reply_collector *collector) {
    saker_error error;
    if (collector->parser)
        fault_check(collector->fault, saker_reply_parser_finish(collector->parser, &error), &error,
                    NULL);
}

/* A call that a stop string cut counts as cut by length, which tells clients not to run it. */
void collector_finish(reply_collector *collector, saker_finish finish, const char *stop) {
    reply_choice *choice = collector->choice;
    end_part(collector, finish == SAKER_FINISH_LENGTH ? REPLY_CUT_SHORT : REPLY_WHOLE);
    if (finish == SAKER_FINISH_LENGTH || collector->has_broken_call)
        choice->finish = REPLY_LENGTH;
    else if (choice->call_count)
        choice->finish = REPLY_CALLS;
    else
        choice->finish = stop ? REPLY_STOP : REPLY_ENDED;
    choice->stop = choice->finish == REPLY_STOP ? stop : NULL;
    collector_emit(collector, (reply_event){.kind = REPLY_FINISH});
}

void collector_free(reply_collector *collector) {
    reply_choice *choice = collector->choice;
    saker_reply_parser_free(collector->parser);
    for (size_t i = 0; i < choice->part_count; i++) {
        free(choice->parts[i].name);
        text_free(&choice->parts[i].text);
    }
    for (size_t i = 0; i < choice->logprob_count; i++)
        free(choice->logprobs[i].top);
    free(choice->parts);
    free(choice->logprobs);
}
