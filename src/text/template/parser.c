#include "text/template/parser.h"

#include <stdio.h>

bool sk_lexeme_is(const sk_lexeme *lexeme, const char *spelling) {
    return (lexeme->kind == SK_LEXEME_NAME || lexeme->kind == SK_LEXEME_SYMBOL) &&
           sk_string_is(lexeme->value.string, spelling);
}

bool sk_parser_accept(sk_parser *parser, const char *spelling) {
    if (!sk_lexeme_is(parser->next, spelling))
        return false;
    parser->run->line = parser->next++->line;
    return true;
}

void sk_parser_expect(sk_parser *parser, const char *spelling) {
    if (sk_parser_accept(parser, spelling))
        return;
    char quoted[32];
    snprintf(quoted, sizeof quoted, "'%s'", spelling);
    sk_parser_reject(parser, quoted);
}

void sk_parser_reject(sk_parser *parser, const char *expected) {
    parser->run->line = parser->next->line;
    if (parser->next->kind == SK_LEXEME_END)
        sk_run_fail(parser->run, "expected %s, but the template ends", expected);
    const sk_string *found = sk_value_str(parser->run, parser->next->value);
    sk_run_fail(parser->run, "expected %s, not '%.*s'", expected, SK_SHOWN(*found));
}

const sk_string *sk_parser_intern(sk_parser *parser, const sk_string *name) {
    sk_value known = sk_dict_get(parser->run, parser->spellings, sk_text(name));
    if (known.kind == SK_STRING)
        return known.string;
    sk_dict_set(parser->run, parser->spellings, sk_text(name), sk_text(name));
    return name;
}

const sk_string *sk_parser_name(sk_parser *parser) {
    if (parser->next->kind != SK_LEXEME_NAME)
        sk_parser_reject(parser, "a name");
    return sk_parser_intern(parser, parser->next++->value.string);
}

sk_node *sk_parser_node(sk_parser *parser, sk_node_kind kind, sk_node *left) {
    sk_node *node = sk_run_alloc(parser->run, 1, sizeof *node);
    node->kind = kind;
    node->line = parser->next->line;
    node->left = left;
    return node;
}

sk_node *sk_parser_constant(sk_parser *parser, sk_value value) {
    sk_node *node = sk_parser_node(parser, SK_NODE_CONSTANT, NULL);
    node->value = value;
    return node;
}

bool sk_parser_more_items(sk_parser *parser, const char *close, bool first) {
    if (!first && !sk_parser_accept(parser, ",")) {
        sk_parser_expect(parser, close);
        return false;
    }
    return !sk_parser_accept(parser, close);
}
