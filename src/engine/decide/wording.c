#include "engine/decide/wording.h"

#include <string.h>

#include "text/reply/value_text.h"

/* The model sees every choice of an enum as a string, so that its end is always marked. */
static void write_choice(sk_buffer *text, const saker_field *field, size_t choice) {
    const char *name = field->choices[choice];
    if (field->type == SAKER_FIELD_BOOLEAN)
        sk_buffer_append_text(text, name);
    else
        sk_append_string(text, (sk_bytes){name, strlen(name)});
}

static void describe_field(sk_buffer *text, const sk_field *field) {
    const saker_field *shown = &field->shown;
    bool is_boolean = shown->type == SAKER_FIELD_BOOLEAN;
    sk_buffer_printf(text, "\n- %s: %s%s(%s", field->key, shown->description,
                     *shown->description ? " " : "", is_boolean ? "" : "one of ");
    for (size_t i = 0; i < shown->choice_count; i++) {
        sk_buffer_append_text(text, !i ? "" : is_boolean ? " or " : ", ");
        write_choice(text, shown, i);
        if (*shown->choice_descriptions[i])
            sk_buffer_printf(text, " (%s)", shown->choice_descriptions[i]);
    }
    sk_buffer_append_text(text, ")");
}

saker_status sk_schema_frame(saker_model *model, const saker_schema *schema, sk_frame **frame,
                             saker_error *error) {
    sk_buffer text = {0};
    sk_buffer_append_text(
        &text, "Classify the text below. Reply with one JSON object that has these fields:");
    for (size_t i = 0; i < schema->field_count; i++)
        describe_field(&text, &schema->fields[i]);
    sk_buffer_append_text(&text, "\n\nText:\n");
    sk_wording wording = {.before = text.data, .reply = SK_REPLY_START};
    saker_status status =
        text.failed ? sk_fail_memory(error) : sk_frame_create(model, &wording, frame, error);
    sk_buffer_free(&text);
    return status;
}

/* Models give each of several members a line, and answer better in that layout. They also expect
 * the closing quote and what follows it as one token. */
void sk_write_member(sk_buffer *reply, const saker_schema *schema, const sk_field *field,
                     size_t choice) {
    bool is_alone = schema->field_count == 1;
    sk_buffer_printf(reply, "%s%s: ", is_alone ? "" : "\n  ", field->key);
    write_choice(reply, &field->shown, choice);
    sk_buffer_append_text(reply, is_alone ? "}" : ",");
}
