#include "engine/decide/frame.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/number.h"
#include "base/utf8.h"
#include "engine/model.h"
#include "text/reply/value_text.h"
#include "text/text.h"

/* No text is worth tokenizing that has more bytes than this for each token of the context. */
enum { MAX_BYTES_A_TOKEN = 256 };

struct sk_frame {
    const saker_tokenizer *tokenizer;
    int32_t vocabulary;
    sk_wording wording;
    sk_arena arena;
    saker_prompt start; /* its tokens are those that every prompt starts with */

    /* One thread at a time fills `state`. Once it is full, any may fork it. */
    saker_sequence *state;
    pthread_mutex_t mutex;
    pthread_cond_t released;
    bool is_taken, is_full;
};

static void append_escaped(sk_buffer *json, const char *text) {
    if (text)
        sk_append_escaped(json, (sk_bytes){text, strlen(text)});
}

static void write_conversation(sk_buffer *json, const sk_wording *wording, saker_text text) {
    sk_buffer_printf(json,
                     "{\"chat_template_kwargs\": {\"enable_thinking\": false},"
                     " \"continue_final_message\": %s, \"messages\": [",
                     wording->reply ? "true" : "false");
    if (wording->system) {
        sk_buffer_append_text(json, "{\"role\": \"system\", \"content\": \"");
        append_escaped(json, wording->system);
        sk_buffer_append_text(json, "\"}, ");
    }
    sk_buffer_append_text(json, "{\"role\": \"user\", \"content\": \"");
    append_escaped(json, wording->before);
    sk_append_escaped(json, (sk_bytes){text.data, text.length});
    append_escaped(json, wording->after);
    if (wording->reply) {
        sk_buffer_append_text(json, "\"}, {\"role\": \"assistant\", \"content\": \"");
        append_escaped(json, wording->reply);
    }
    sk_buffer_append_text(json, "\"}]}");
}

saker_status sk_wording_render(const saker_tokenizer *tokenizer, const sk_wording *wording,
                               saker_text text, sk_rendered *rendered, saker_error *error) {
    const sk_chat *chat = sk_text_chat(tokenizer);
    if (!sk_chat_choose(chat, false)->path)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "decisions need a chat template, and the model has none: give one with "
                       "--template");
    sk_buffer json = {0};
    write_conversation(&json, wording, text);
    saker_status status = sk_buffer_status(&json, error);
    if (status == SAKER_OK)
        status = sk_chat_render(chat, (sk_bytes){json.data, json.size}, rendered, error);
    sk_buffer_free(&json);
    return status;
}

static saker_status encode(const sk_frame *frame, saker_text text, saker_prompt *prompt,
                           saker_error *error) {
    sk_rendered rendered = {0};
    saker_status status =
        sk_wording_render(frame->tokenizer, &frame->wording, text, &rendered, error);
    if (status == SAKER_OK)
        return sk_prompt_finish(frame->tokenizer, &rendered, false, prompt, error);
    sk_buffer_free(&rendered.text);
    sk_buffer_free(&rendered.literal);
    return status;
}

/* How many tokens the prompt shares with the frame's start, leaving it at least one. */
static size_t shared_length(const sk_frame *frame, const saker_prompt *prompt) {
    size_t length = 0;
    while (length < frame->start.count && length + 1 < prompt->count &&
           frame->start.tokens[length] == prompt->tokens[length])
        length++;
    return length;
}

/* A text's first characters may merge with those before it, so several kinds are tried. */
static saker_status find_start(sk_frame *frame, saker_error *error) {
    static const char *const probes[] = {"", "Z", " a", "\n\na", "1", "\"a", "."};
    SK_TRY(encode(frame, (saker_text){"a", 1}, &frame->start, error));
    for (size_t i = 0; i < SK_COUNT(probes); i++) {
        saker_prompt prompt = {0};
        SK_TRY(encode(frame, (saker_text){probes[i], strlen(probes[i])}, &prompt, error));
        frame->start.count = shared_length(frame, &prompt);
        saker_prompt_clear(&prompt);
    }
    return SAKER_OK;
}

static bool keep(sk_arena *arena, const char **text) {
    return !*text || (*text = sk_arena_copy(arena, *text, strlen(*text))) != NULL;
}

static saker_status prepare(sk_frame *frame, saker_model *model, saker_error *error) {
    sk_wording *wording = &frame->wording;
    if (!keep(&frame->arena, &wording->system) || !keep(&frame->arena, &wording->before) ||
        !keep(&frame->arena, &wording->after) || !keep(&frame->arena, &wording->reply))
        return sk_fail_memory(error);
    SK_TRY(saker_model_tokenizer(model, &frame->tokenizer, error));
    SK_TRY(find_start(frame, error));
    return saker_sequence_create(model, NULL, &frame->state, error);
}

saker_status sk_frame_create(saker_model *model, const sk_wording *wording, sk_frame **created,
                             saker_error *error) {
    *created = NULL;
    sk_frame *frame = malloc(sizeof *frame);
    if (!frame)
        return sk_fail_memory(error);
    *frame = (sk_frame){.vocabulary = model->network.shape.vocabulary,
                        .wording = *wording,
                        .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .released = PTHREAD_COND_INITIALIZER};
    saker_status status = prepare(frame, model, error);
    if (status == SAKER_OK)
        *created = frame;
    else
        sk_frame_free(frame);
    return status;
}

void sk_frame_free(sk_frame *frame) {
    if (!frame)
        return;
    saker_sequence_free(frame->state);
    saker_prompt_clear(&frame->start);
    sk_arena_free(&frame->arena);
    pthread_cond_destroy(&frame->released);
    pthread_mutex_destroy(&frame->mutex);
    free(frame);
}

size_t sk_frame_cached_tokens(const sk_frame *frame) {
    return frame->start.count;
}

static saker_status check_prompt(const sk_frame *frame, const saker_prompt *prompt, size_t reserved,
                                 size_t max_context, saker_error *error) {
    if (prompt->count + reserved > max_context)
        return sk_fail(error, SAKER_ERROR_LIMIT,
                       "the text is too long: with the schema it takes %zu tokens, and the context "
                       "is limited to %zu",
                       prompt->count + reserved, max_context);
    for (size_t i = 0; i < prompt->count; i++)
        if (prompt->tokens[i] >= frame->vocabulary)
            return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                           "the prompt's token %d is outside the model's vocabulary of %d",
                           prompt->tokens[i], frame->vocabulary);
    return SAKER_OK;
}

saker_status sk_frame_encode(const sk_frame *frame, saker_text text, size_t reserved,
                             size_t max_context, saker_prompt *prompt, saker_error *error) {
    *prompt = (saker_prompt){0};
    if (!text.data && text.length)
        return sk_fail(error, SAKER_ERROR_ARGUMENT, "the text is NULL");
    if (text.length / MAX_BYTES_A_TOKEN > max_context)
        return sk_fail(error, SAKER_ERROR_LIMIT,
                       "the text is too long: it has %zu bytes, and the context is limited to %zu "
                       "tokens",
                       text.length, max_context);
    SK_TRY(sk_utf8_check(text.data, text.length, error));
    SK_TRY(encode(frame, text, prompt, error));
    saker_status status = check_prompt(frame, prompt, reserved, max_context, error);
    if (status != SAKER_OK)
        saker_prompt_clear(prompt);
    return status;
}

static struct timespec next_poll(void) {
    enum { INTERVAL = 20 * 1000 * 1000, SECOND = 1000 * 1000 * 1000 };
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    long nanoseconds = now.tv_nsec + INTERVAL;
    return (struct timespec){now.tv_sec + nanoseconds / SECOND, nanoseconds % SECOND};
}

typedef enum turn { TURN_WAIT, TURN_FILL, TURN_FORK } turn;

/* Waits a moment at most, so that the caller can poll for cancellation. */
static turn take_turn(sk_frame *frame) {
    pthread_mutex_lock(&frame->mutex);
    if (frame->is_taken) {
        struct timespec deadline = next_poll();
        pthread_cond_timedwait(&frame->released, &frame->mutex, &deadline);
    }
    turn next = frame->is_full ? TURN_FORK : frame->is_taken ? TURN_WAIT : TURN_FILL;
    frame->is_taken |= next == TURN_FILL;
    pthread_mutex_unlock(&frame->mutex);
    return next;
}

static saker_status run_start(sk_frame *frame, const saker_step_options *options,
                              saker_error *error) {
    saker_model *model = saker_sequence_model(frame->state);
    for (size_t done; (done = saker_sequence_length(frame->state)) < frame->start.count;) {
        saker_row rows[SK_DECISION_ROWS];
        size_t count =
            sk_turn_rows(&model->turns, SK_MIN(frame->start.count - done, SK_COUNT(rows)));
        for (size_t i = 0; i < count; i++)
            rows[i] = (saker_row){.sequence = frame->state, .token = frame->start.tokens[done + i]};
        SK_TRY(saker_step(model, rows, count, sizeof *rows, options, error));
    }
    return SAKER_OK;
}

/* `*found` is how many tokens others have computed. One who is cancelled leaves the rest to the
 * next. */
static saker_status fill_state(sk_frame *frame, const saker_step_options *options, size_t *found,
                               saker_error *error) {
    *found = frame->start.count;
    turn next;
    while ((next = take_turn(frame)) == TURN_WAIT)
        if (options && options->cancel && options->cancel(options->user))
            return sk_fail(error, SAKER_ERROR_CANCELLED, "cancelled");
    if (next == TURN_FORK)
        return SAKER_OK;
    *found = saker_sequence_length(frame->state);
    saker_status status = run_start(frame, options, error);
    pthread_mutex_lock(&frame->mutex);
    frame->is_taken = false;
    frame->is_full = status == SAKER_OK;
    pthread_cond_broadcast(&frame->released);
    pthread_mutex_unlock(&frame->mutex);
    return status;
}

saker_status sk_frame_fork(sk_frame *frame, const saker_prompt *prompt,
                           const saker_step_options *options, saker_sequence **sequence,
                           size_t *reused, saker_error *error) {
    *sequence = NULL;
    size_t found, shared = shared_length(frame, prompt);
    SK_TRY(fill_state(frame, options, &found, error));
    SK_TRY(saker_sequence_fork(frame->state, sequence, error));
    if (shared < frame->start.count)
        sk_sequence_shorten(*sequence, shared);
    *reused = SK_MIN(found, saker_sequence_length(*sequence));
    return SAKER_OK;
}
