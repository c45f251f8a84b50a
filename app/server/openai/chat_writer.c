#include "server/openai/chat_writer.h"

#include "server/tokens.h"

/* Leaves the object open. */
static void write_candidate(const server_reply *reply, reply_candidate candidate,
                            server_text *out) {
    server_text bytes = tokens_spell(reply->served, candidate.token, out);
    text_json(out, "{'token':%.*s,'logprob':%g,'bytes':", TEXT_ARGUMENTS(bytes), candidate.logprob);
    tokens_write_bytes(&bytes, out);
    text_free(&bytes);
}

/* Writes those that are not yet sent, so that in a stream each comes with the text of its token. */
static void write_logprobs(openai_chat_state *state, const server_reply *reply, size_t index,
                           server_text *out) {
    const reply_choice *choice = &reply->choices[index];
    size_t *sent = &state->logprobs_sent[index];
    text_json(out, "'logprobs':{'content':[");
    for (; *sent < choice->logprob_count; ++*sent) {
        const reply_logprob *scored = &choice->logprobs[*sent];
        write_candidate(reply, scored->chosen, out);
        text_json(out, "'top_logprobs':[");
        for (size_t i = 0; i < scored->top_count; i++) {
            write_candidate(reply, scored->top[i], out);
            text_json(out, "}");
        }
        text_json(out, "]}");
    }
    text_json(out, "],'refusal':null}");
}

static void end_choice(openai_chat_state *state, const server_reply *reply, size_t index,
                       bool with_logprobs, server_text *out) {
    if (with_logprobs)
        write_logprobs(state, reply, index, out);
    else
        text_json(out, "'logprobs':null");
    text_json(out, "'finish_reason':%s}", openai_finish_reason(reply->choices[index].finish));
}

static void write_call_members(const reply_part *call, server_text *out) {
    text_json(out, "'id':'call_%s','type':'function','function':{'name':%s,'arguments':%.*s}",
              call->id, call->name, TEXT_ARGUMENTS(call->text));
}

static void write_calls(const reply_choice *choice, server_text *out) {
    text_json(out, "'tool_calls':[");
    for (size_t i = 0; i < choice->part_count; i++) {
        if (choice->parts[i].kind != REPLY_CALL)
            continue;
        text_json(out, "{");
        write_call_members(&choice->parts[i], out);
        text_json(out, "}");
    }
    text_json(out, "]");
}

static void write_message(const reply_choice *choice, server_text *out) {
    server_text content = reply_join(choice, REPLY_CONTENT, out);
    server_text reasoning = reply_join(choice, REPLY_REASONING, out);
    text_json(out, "'message':{'role':'assistant','refusal':null");
    if (content.length || !choice->call_count)
        text_json(out, "'content':%.*s", TEXT_ARGUMENTS(content));
    else
        text_json(out, "'content':null");
    if (reasoning.length)
        text_json(out, "'reasoning_content':%.*s", TEXT_ARGUMENTS(reasoning));
    if (choice->call_count)
        write_calls(choice, out);
    text_json(out, "}");
    text_free(&content);
    text_free(&reasoning);
}

static void write_whole(void *user, const server_reply *reply, server_text *out) {
    openai_chat_state *state = user;
    openai_begin_whole(&state->frame, reply, out);
    for (size_t i = 0; i < reply->choice_count; i++) {
        text_json(out, "{'index':%zu", i);
        write_message(&reply->choices[i], out);
        end_choice(state, reply, i, state->logprobs, out);
    }
    openai_end_whole(reply, out);
}

static void write_piece(const reply_event *event, server_text *out) {
    int length = (int)event->length;
    switch (event->part->kind) {
    case REPLY_REASONING: text_json(out, "'reasoning_content':%.*s", length, event->text); break;
    case REPLY_CONTENT: text_json(out, "'content':%.*s", length, event->text); break;
    case REPLY_CALL:
        text_json(out, "'tool_calls':[{'index':%zu,'function':{'arguments':%.*s}}]",
                  event->part->call, length, event->text);
        break;
    }
}

/* That of a finish, or of a heartbeat, is empty. */
static void write_delta(const reply_event *event, server_text *out) {
    text_json(out, "'delta':{");
    if (event->kind == REPLY_BEGIN) {
        text_json(out, "'role':'assistant','content':''");
    } else if (event->kind == REPLY_PART_BEGIN) {
        text_json(out, "'tool_calls':[{'index':%zu", event->part->call);
        write_call_members(event->part, out);
        text_json(out, "}]");
    } else if (event->kind == REPLY_PART_TEXT) {
        write_piece(event, out);
    }
    text_json(out, "}");
}

static void write_chunk(openai_chat_state *state, const server_reply *reply,
                        const reply_event *event, server_text *out) {
    const reply_choice *choice = &reply->choices[event->choice];
    openai_begin_chunk(&state->frame, reply, out);
    text_json(out, "{'index':%zu", event->choice);
    write_delta(event, out);
    end_choice(state, reply, event->choice,
               state->logprobs_sent[event->choice] < choice->logprob_count, out);
    openai_end_chunk(&state->frame, reply, event, out);
}

static void write_event(void *user, const server_reply *reply, const reply_event *event,
                        server_text *out) {
    openai_chat_state *state = user;
    switch (event->kind) {
    case REPLY_BEGIN:
        for (size_t i = 0; i < reply->choice_count; i++)
            write_chunk(state, reply, &(reply_event){.kind = REPLY_BEGIN, .choice = i}, out);
        break;
    case REPLY_PART_BEGIN:
        if (event->part->kind == REPLY_CALL)
            write_chunk(state, reply, event, out);
        break;
    case REPLY_PART_END: break;
    case REPLY_PART_TEXT:
    case REPLY_HEARTBEAT:
    case REPLY_FINISH: write_chunk(state, reply, event, out); break;
    case REPLY_END:
    case REPLY_FAULT: openai_end_stream(&state->frame, reply, event, out); break;
    }
}

const reply_writer openai_chat_writer = {write_event, write_whole};
