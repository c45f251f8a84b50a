#include "server/openai/text_writer.h"

#include <math.h>
#include <string.h>

#include "server/tokens.h"

/* Tokens are keys here, so those that are part of a character must stay distinct. */
static void write_token(const server_reply *reply, saker_token token, server_text *out) {
    server_text bytes = tokens_spell(reply->served, token, out), name = {0};
    if (tokens_is_utf8(&bytes))
        text_append(&name, bytes.data, bytes.length);
    else
        for (size_t i = 0; i < bytes.length; i++)
            text_printf(&name, "%s\\x%02x", i == 0 ? "bytes:" : "", (unsigned char)bytes.data[i]);
    text_json(out, "%.*s", TEXT_ARGUMENTS(name));
    out->failed |= name.failed;
    text_free(&bytes);
    text_free(&name);
}

/* The likeliest tokens and the chosen one; null for a prompt's first, which has no logprob. */
static void write_top(const server_reply *reply, const reply_logprob *scored, server_text *out) {
    if (isnan(scored->chosen.logprob)) {
        text_json(out, "null");
        return;
    }
    bool has_chosen = false;
    text_json(out, "{");
    for (size_t i = 0; i < scored->top_count || !has_chosen; i++) {
        reply_candidate candidate = i < scored->top_count ? scored->top[i] : scored->chosen;
        has_chosen |= candidate.token == scored->chosen.token;
        write_token(reply, candidate.token, out);
        text_json(out, ":%g", candidate.logprob);
    }
    text_json(out, "}");
}

/* A first token that the echo does not start with was added by the tokenizer, and takes no room. */
static size_t count_characters(const server_text *bytes, const openai_text_choice *progress,
                               bool is_first) {
    if (is_first && progress->echo_length && bytes->length &&
        strncmp(progress->echo, bytes->data, bytes->length) != 0)
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < bytes->length; i++)
        count += (bytes->data[i] & 0xc0) != 0x80;
    return count;
}

/* Writes those that are not yet sent. */
static void write_logprobs(const server_reply *reply, const reply_choice *choice,
                           openai_text_choice *progress, server_text *out) {
    size_t first = progress->logprobs_sent, end = choice->logprob_count;
    text_json(out, "{'tokens':[");
    for (size_t i = first; i < end; i++)
        write_token(reply, choice->logprobs[i].chosen.token, out);
    text_json(out, "],'token_logprobs':[");
    for (size_t i = first; i < end; i++)
        text_json(out, "%g", choice->logprobs[i].chosen.logprob);
    text_json(out, "],'top_logprobs':[");
    for (size_t i = first; i < end; i++)
        write_top(reply, &choice->logprobs[i], out);
    text_json(out, "],'text_offset':[");
    for (size_t i = first; i < end; i++) {
        server_text bytes = tokens_spell(reply->served, choice->logprobs[i].chosen.token, out);
        text_json(out, "%zu", progress->offset);
        progress->offset += count_characters(&bytes, progress, i == 0);
        text_free(&bytes);
    }
    text_json(out, "]}");
    progress->logprobs_sent = end;
}

static void write_choice(openai_text_state *state, const server_reply *reply, size_t index,
                         const char *text, size_t length, server_text *out) {
    const reply_choice *choice = &reply->choices[index];
    openai_text_choice *progress = &state->choices[index];
    text_json(out, "{'index':%zu,'text':'%.*s%.*s','finish_reason':%s,'logprobs':", index,
              (int)progress->echo_length, progress->echo, (int)length, text,
              openai_finish_reason(choice->finish));
    if (state->logprobs)
        write_logprobs(reply, choice, progress, out);
    else
        text_json(out, "null");
    text_json(out, "}");
    progress->echo_length = 0;
}

static void write_whole(void *user, const server_reply *reply, server_text *out) {
    openai_text_state *state = user;
    openai_begin_whole(&state->frame, reply, out);
    for (size_t i = 0; i < reply->choice_count; i++) {
        server_text content = reply_join(&reply->choices[i], REPLY_CONTENT, out);
        write_choice(state, reply, i, content.data, content.length, out);
        text_free(&content);
    }
    openai_end_whole(reply, out);
}

static void write_event(void *user, const server_reply *reply, const reply_event *event,
                        server_text *out) {
    openai_text_state *state = user;
    if (event->kind == REPLY_PART_TEXT || event->kind == REPLY_FINISH) {
        openai_begin_chunk(&state->frame, reply, out);
        write_choice(state, reply, event->choice, event->text, event->length, out);
        openai_end_chunk(&state->frame, reply, event, out);
    } else if (event->kind == REPLY_HEARTBEAT) {
        openai_begin_chunk(&state->frame, reply, out);
        text_json(out, "{'index':%zu,'text':'','finish_reason':null,'logprobs':null}",
                  event->choice);
        openai_end_chunk(&state->frame, reply, event, out);
    } else if (event->kind == REPLY_END || event->kind == REPLY_FAULT) {
        openai_end_stream(&state->frame, reply, event, out);
    }
}

const reply_writer openai_text_writer = {write_event, write_whole};
