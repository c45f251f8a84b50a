/* What the parsers of expressions and of statements share. */
#ifndef SK_TEXT_TEMPLATE_PARSER_H
#define SK_TEXT_TEMPLATE_PARSER_H

#include "text/template/lexer.h"
#include "text/template/syntax.h"

typedef struct sk_parser {
    sk_run *run;
    sk_program *program;
    const sk_lexeme *next;
    sk_dict *spellings; /* each name, to the one string that stands for it */
    unsigned reads;     /* SK_READS_ flags, of the macro being parsed */
    bool in_loop;
} sk_parser;

/* parser.c. `spelling` is that of a name or a symbol. */
bool sk_lexeme_is(const sk_lexeme *lexeme, const char *spelling);
bool sk_parser_accept(sk_parser *parser, const char *spelling);
void sk_parser_expect(sk_parser *parser, const char *spelling);
_Noreturn void sk_parser_reject(sk_parser *parser, const char *expected);
const sk_string *sk_parser_intern(sk_parser *parser, const sk_string *name);
const sk_string *sk_parser_name(sk_parser *parser);
sk_node *sk_parser_node(sk_parser *parser, sk_node_kind kind, sk_node *left)
    __attribute__((returns_nonnull));
sk_node *sk_parser_constant(sk_parser *parser, sk_value value);

/* Call before each item of a list with commas. Takes `close` and returns false at the end. */
bool sk_parser_more_items(sk_parser *parser, const char *close, bool first);

/* Puts `node` at the end of a list, and returns the new end. */
static inline sk_node **sk_node_link(sk_node **end, sk_node *node) {
    *end = node;
    return &node->next;
}

/* parse_expression.c */
typedef sk_node *sk_parse_fn(sk_parser *parser);
sk_node *sk_parse_expression(sk_parser *parser);
sk_node *sk_parse_disjunction(sk_parser *parser); /* leaves a following `if` alone */
sk_node *sk_parse_tuple(sk_parser *parser, sk_parse_fn *parse_item); /* or one bare item */
sk_node *sk_parse_filter(sk_parser *parser, sk_node *subject);       /* after the bar */

#endif
