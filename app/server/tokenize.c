#include "server/tokenize.h"

#include "server/experts/choice.h"
#include "server/tokens.h"

static void write_piece(const served_model *model, saker_token token, server_text *out) {
    server_text bytes = tokens_spell(model, token, out);
    text_json(out, "{'id':%d,'piece':", token);
    if (tokens_is_utf8(&bytes))
        text_json(out, "%.*s", TEXT_ARGUMENTS(bytes));
    else
        tokens_write_bytes(&bytes, out);
    text_json(out, "}");
    text_free(&bytes);
}

void tokenize_handle(http_exchange *exchange) {
    server_field body = http_body(exchange);
    choice_take_named(exchange);
    bool with_pieces = field_bool(field_get(body, "with_pieces"), false);
    unsigned flags =
        (field_bool(field_get(body, "add_special"), false) ? SAKER_ENCODE_ADD_SPECIAL : 0) |
        (field_bool(field_get(body, "parse_special"), true) ? 0 : SAKER_ENCODE_PLAIN);
    saker_token_span text = tokens_encode(exchange, field_required(body, "content"), flags);
    if (field_failed(body))
        return;
    server_text out = {0};
    text_json(&out, "{'tokens':[");
    for (size_t i = 0; i < text.count; i++) {
        if (with_pieces)
            write_piece(http_model(exchange), text.tokens[i], &out);
        else
            text_json(&out, "%d", text.tokens[i]);
    }
    text_json(&out, "]}");
    http_respond_json(exchange, &out);
}
