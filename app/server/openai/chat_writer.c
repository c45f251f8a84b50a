#include "server/openai/chat_writer.h"

#include "server/tokens.h"

/* Leaves the object open. */
static void write_candidate(const server_reply *reply, reply_candidate candidate,
                            server_text *out) {
    server_text bytes = tokens_spell(reply->service, candidate.token, out);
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

static void write_call_members(const reply_call *call, server_text *out) {
    text_json(out, "'id':'call_%s','type':'function','function':{'name':%s,'arguments':%.*s}",
              call->id, call->name, TEXT_ARGUMENTS(call->arguments));
}

static void write_message(const reply_choice *choice, server_text *out) {
    text_json(out, "'message':{'role':'assistant','refusal':null");
    if (choice->content.length || !choice->call_count)
        text_json(out, "'content':%.*s", TEXT_ARGUMENTS(choice->content));
    else
        text_json(out, "'content':null");
    if (choice->reasoning.length)
        text_json(out, "'reasoning_content':%.*s", TEXT_ARGUMENTS(choice->reasoning));
    for (size_t i = 0; i < choice->call_count; i++) {
        text_json(out, i == 0 ? "'tool_calls':[{" : "{");
        write_call_members(&choice->calls[i], out);
        text_json(out, i + 1 == choice->call_count ? "}]" : "}");
    }
    text_json(out, "}");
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

static void write_delta(const reply_choice *choice, const reply_event *event, server_text *out) {
    int length = (int)event->length;
    switch (event->kind) {
    case REPLY_BEGIN: text_json(out, "'role':'assistant','content':''"); break;
    case REPLY_REASONING: text_json(out, "'reasoning_content':%.*s", length, event->text); break;
    case REPLY_CONTENT: text_json(out, "'content':%.*s", length, event->text); break;
    case REPLY_CALL:
        text_json(out, "'tool_calls':[{'index':%zu", event->index);
        write_call_members(&choice->calls[event->index], out);
        text_json(out, "}]");
        break;
    case REPLY_ARGUMENTS:
        text_json(out, "'tool_calls':[{'index':%zu,'function':{'arguments':%.*s}}]", event->index,
                  length, event->text);
        break;
    default: break;
    }
}

static void write_chunk(openai_chat_state *state, const server_reply *reply,
                        const reply_event *event, server_text *out) {
    const reply_choice *choice = &reply->choices[event->choice];
    openai_begin_chunk(&state->frame, reply, out);
    text_json(out, "{'index':%zu,'delta':{", event->choice);
    write_delta(choice, event, out);
    text_json(out, "}");
    end_choice(state, reply, event->choice,
               state->logprobs_sent[event->choice] < choice->logprob_count, out);
    openai_end_chunk(&state->frame, reply, event, out);
}

static void write_event(void *user, const server_reply *reply, const reply_event *event,
                        server_text *out) {
    openai_chat_state *state = user;
    if (event->kind == REPLY_BEGIN)
        for (size_t i = 0; i < reply->choice_count; i++)
            write_chunk(state, reply, &(reply_event){.kind = REPLY_BEGIN, .choice = i}, out);
    else if (event->kind == REPLY_END || event->kind == REPLY_FAULT)
        openai_end_stream(&state->frame, reply, event, out);
    else if (event->kind != REPLY_LOGPROB)
        write_chunk(state, reply, event, out);
}

const reply_writer openai_chat_writer = {write_event, write_whole};
