/* The input: a template, then its variables as JSON. With `add_generation_prompt` among them, they
 * are a conversation. */
#include "format/reader.h"
#include "harness.h"
#include "text/chat/chat.h"

static void check_and_free(saker_status status, sk_rendered *rendered) {
    if (fuzz_ok(status)) {
        REQUIRE(rendered->text.size == rendered->literal.size);
        REQUIRE(fuzz_is_utf8(rendered->text.data, rendered->text.size));
    }
    sk_buffer_free(&rendered->text);
    sk_buffer_free(&rendered->literal);
}

static void render(const sk_chat *chat, sk_bytes json) {
    json_object *variables;
    if (!fuzz_ok(sk_json_parse(json, "the variables", &variables, &fuzz_error)))
        return;
    sk_rendered out = {0};
    check_and_free(sk_json_get(variables, "add_generation_prompt")
                       ? sk_chat_render(chat, json, &out, &fuzz_error)
                       : sk_template_render(chat->plain.compiled, variables, &out, &fuzz_error),
                   &out);
    json_object_put(variables);
}

void fuzz_jinja(sk_bytes input) {
    sk_attachment source = {"chat_template.jinja", "input", fuzz_take_part(&input), 0};
    sk_checkpoint *checkpoint;
    sk_chat chat = {0};
    MUST(sk_checkpoint_open(NULL, SK_ATTACHMENTS_ONLY, &checkpoint, &fuzz_error));
    MUST(sk_reader_add_attachment(checkpoint, &source, &fuzz_error));
    MUST(sk_chat_open(checkpoint, &chat, &fuzz_error));
    if (fuzz_ok(sk_chat_template_check(&chat.plain, &fuzz_error)))
        render(&chat, input.size ? input : (sk_bytes){"{}", 2});
    sk_chat_close(&chat);
    sk_checkpoint_close(checkpoint);
}
