#include "text/tokenizer/control.h"

#include "text/tokenizer/text_span.h"

#define TEXT(literal) ((sk_bytes){literal, sizeof(literal) - 1})

/* Elements that some vocabularies add as ordinary text, each between spaces. */
static const char html_elements[] =
    " a b bbox blockquote body br caption code div em footer h1 h2 h3 h4 h5 h6 head hr html i"
    " iframe img li ol p pre span strong sub sup table tbody td tfoot th thead tr u ul ";

static bool is_capital(char c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_letter(char c) {
    return is_capital(c) || (c >= 'a' && c <= 'z');
}

static bool skip(sk_bytes *text, sk_bytes prefix) {
    bool found = sk_has_prefix(*text, prefix);
    if (found)
        *text = (sk_bytes){text->data + prefix.size, text->size - prefix.size};
    return found;
}

static bool is_html(const sk_image *image, sk_bytes name) {
    /* <s> strikes text out only in the company of other HTML. Elsewhere it starts a sequence. */
    if (sk_same_text(name, TEXT("s")))
        return sk_image_find(image, TEXT("<strong>"), SK_TOKEN_ADDED) >= 0;
    for (const char *element = html_elements + 1; *element; element += strcspn(element, " ") + 1)
        if (sk_same_text(name, (sk_bytes){element, strcspn(element, " ")}))
            return true;
    return false;
}

/* Takes what follows the "<" of <think>, </think>, <|user|>, <｜User｜> or <function=. */
static bool is_tag(const sk_image *image, sk_bytes rest) {
    skip(&rest, TEXT("/"));
    if (skip(&rest, TEXT("|")) || skip(&rest, TEXT("｜")))
        return rest.size > 1;
    if (!rest.size || !is_letter(rest.data[0]))
        return false;
    rest.size -= rest.data[rest.size - 1] == '>';
    return !is_html(image, rest);
}

/* Takes what follows the "[" of [INST], [/INST] or [gMASK]. */
static bool is_bracketed_command(sk_bytes rest) {
    size_t capitals = 0;
    for (size_t i = 0; i < rest.size; i++)
        capitals += is_capital(rest.data[i]);
    return capitals > 1 && rest.data[rest.size - 1] == ']';
}

bool sk_is_control_token(const sk_image *image, saker_token token) {
    if (!sk_image_has(image, token, SK_TOKEN_ADDED))
        return false;
    if (sk_image_has(image, token, SK_TOKEN_SPECIAL))
        return true;
    sk_bytes spelling = sk_image_spelling(image, token);
    if (skip(&spelling, TEXT("<")))
        return is_tag(image, spelling);
    if (skip(&spelling, TEXT("[")))
        return is_bracketed_command(spelling);
    return skip(&spelling, TEXT("◁")) && spelling.size; /* Kimi's ◁think▷ */
}
