/* Expressions, from the tightest binding to the loosest. */
#include "text/template/parser.h"

#include "base/number.h"
#include "text/template/builtin.h"

static sk_node *parse_variable(sk_parser *parser) {
    sk_program *program = parser->program;
    sk_node *node = sk_parser_node(parser, SK_NODE_NAME, NULL);
    node->name = sk_parser_name(parser);
    node->builtin = sk_find_global(node->name);
    sk_dict_set(parser->run, program->variables, sk_text(node->name), sk_none());
    parser->reads |= (node->name == program->varargs ? SK_READS_VARARGS : 0) |
                     (node->name == program->kwargs ? SK_READS_KWARGS : 0) |
                     (node->name == program->caller ? SK_READS_CALLER : 0);
    return node;
}

static bool at_string(const sk_parser *parser) {
    return parser->next->kind == SK_LEXEME_CONSTANT && parser->next->value.kind == SK_STRING;
}

/* Adjacent strings are one. A constant gets no store, since renderings would grow into it. */
static sk_node *parse_constant(sk_parser *parser) {
    if (!at_string(parser))
        return sk_parser_constant(parser, parser->next++->value);
    sk_writer text = {.run = parser->run};
    while (at_string(parser))
        sk_writer_add(&text, parser->next++->value.string);
    return sk_parser_constant(parser, sk_text(sk_writer_finish(&text)));
}

static sk_node *parse_pair(sk_parser *parser) {
    sk_node *pair = sk_parser_node(parser, SK_NODE_PAIR, sk_parse_expression(parser));
    sk_parser_expect(parser, ":");
    pair->right = sk_parse_expression(parser);
    return pair;
}

static sk_node *parse_items(sk_parser *parser, sk_node *node, sk_parse_fn *parse_item,
                            const char *close) {
    for (sk_node **end = &node->items; sk_parser_more_items(parser, close, end == &node->items);)
        end = sk_node_link(end, parse_item(parser));
    return node;
}

static sk_node *parse_primary(sk_parser *parser) {
    if (parser->next->kind == SK_LEXEME_CONSTANT)
        return parse_constant(parser);
    if (sk_parser_accept(parser, "true") || sk_parser_accept(parser, "True"))
        return sk_parser_constant(parser, sk_boolean(true));
    if (sk_parser_accept(parser, "false") || sk_parser_accept(parser, "False"))
        return sk_parser_constant(parser, sk_boolean(false));
    if (sk_parser_accept(parser, "none") || sk_parser_accept(parser, "None"))
        return sk_parser_constant(parser, sk_none());
    if (parser->next->kind == SK_LEXEME_NAME)
        return parse_variable(parser);
    if (sk_parser_accept(parser, "["))
        return parse_items(parser, sk_parser_node(parser, SK_NODE_LIST, NULL), sk_parse_expression,
                           "]");
    if (sk_parser_accept(parser, "{"))
        return parse_items(parser, sk_parser_node(parser, SK_NODE_DICT, NULL), parse_pair, "}");
    if (!sk_parser_accept(parser, "("))
        sk_parser_reject(parser, "an expression");
    sk_node *node = sk_lexeme_is(parser->next, ")") ? sk_parser_node(parser, SK_NODE_TUPLE, NULL)
                                                    : sk_parse_tuple(parser, sk_parse_expression);
    sk_parser_expect(parser, ")");
    return node;
}

static sk_node *parse_argument(sk_parser *parser) {
    sk_node *node;
    if (sk_lexeme_is(parser->next, "*") || sk_lexeme_is(parser->next, "**")) {
        node = sk_parser_node(parser, SK_NODE_SPREAD, NULL);
        node->flag = sk_lexeme_is(parser->next++, "**");
    } else if (parser->next->kind == SK_LEXEME_NAME && sk_lexeme_is(parser->next + 1, "=")) {
        node = sk_parser_node(parser, SK_NODE_KEYWORD, NULL);
        node->name = sk_parser_name(parser);
        parser->next++;
    } else {
        return sk_parse_expression(parser);
    }
    node->right = sk_parse_expression(parser);
    return node;
}

/* After the opening parenthesis. */
static sk_node *parse_arguments(sk_parser *parser, sk_node *call) {
    parse_items(parser, call, parse_argument, ")");
    bool after_keyword = false;
    for (const sk_node *item = call->items; item; item = item->next) {
        if (after_keyword && item->kind != SK_NODE_KEYWORD && item->kind != SK_NODE_SPREAD)
            sk_run_fail(parser->run, "a positional argument follows a keyword argument");
        after_keyword |= item->kind == SK_NODE_KEYWORD;
    }
    return call;
}

static sk_node *parse_slice_bound(sk_parser *parser) {
    if (sk_lexeme_is(parser->next, ":") || sk_lexeme_is(parser->next, "]"))
        return sk_parser_constant(parser, sk_none());
    return sk_parse_expression(parser);
}

/* After the opening bracket. */
static sk_node *parse_subscript(sk_parser *parser, sk_node *object) {
    sk_node *node = sk_parser_node(parser, SK_NODE_ITEM, object);
    sk_node *first = parse_slice_bound(parser);
    if (sk_parser_accept(parser, ":")) {
        node->kind = SK_NODE_SLICE;
        sk_node **end = sk_node_link(&node->items, first);
        end = sk_node_link(end, parse_slice_bound(parser));
        sk_node_link(end, sk_parser_accept(parser, ":") ? parse_slice_bound(parser)
                                                        : sk_parser_constant(parser, sk_none()));
    } else {
        node->right = first;
    }
    sk_parser_expect(parser, "]");
    return node;
}

/* After the dot. */
static sk_node *parse_attribute(sk_parser *parser, sk_node *object) {
    bool is_index = parser->next->value.kind == SK_INTEGER;
    sk_node *node = sk_parser_node(parser, is_index ? SK_NODE_ITEM : SK_NODE_ATTRIBUTE, object);
    if (is_index)
        node->right = parse_constant(parser);
    else
        node->name = sk_parser_name(parser);
    return node;
}

static sk_node *parse_postfix(sk_parser *parser, sk_node *node) {
    for (;;) {
        if (sk_parser_accept(parser, "."))
            node = parse_attribute(parser, node);
        else if (sk_parser_accept(parser, "["))
            node = parse_subscript(parser, node);
        else if (sk_parser_accept(parser, "("))
            node = parse_arguments(parser, sk_parser_node(parser, SK_NODE_CALL, node));
        else
            return node;
    }
}

static sk_node *parse_signed(sk_parser *parser) {
    if (!sk_lexeme_is(parser->next, "-") && !sk_lexeme_is(parser->next, "+"))
        return parse_postfix(parser, parse_primary(parser));
    sk_node *node = sk_parser_node(parser, SK_NODE_SIGN, NULL);
    node->flag = sk_lexeme_is(parser->next++, "-");
    sk_run_enter(parser->run);
    node->right = parse_signed(parser);
    sk_run_leave(parser->run);
    return node;
}

sk_node *sk_parse_filter(sk_parser *parser, sk_node *subject) {
    sk_node *node = sk_parser_node(parser, SK_NODE_FILTER, subject);
    node->name = sk_parser_name(parser);
    node->builtin = sk_find_filter(node->name);
    return sk_parser_accept(parser, "(") ? parse_arguments(parser, node) : node;
}

/* Whether a test's one argument follows without parentheses, as in `x is divisibleby 3`. */
static bool at_bare_argument(const sk_lexeme *next) {
    if (next->kind == SK_LEXEME_NAME)
        return !sk_lexeme_is(next, "else") && !sk_lexeme_is(next, "or") &&
               !sk_lexeme_is(next, "and");
    return next->kind == SK_LEXEME_CONSTANT || sk_lexeme_is(next, "[") || sk_lexeme_is(next, "{");
}

/* After `is`. */
static sk_node *parse_test(sk_parser *parser, sk_node *subject) {
    bool negated = sk_parser_accept(parser, "not");
    sk_node *test = sk_parser_node(parser, SK_NODE_TEST, subject);
    test->name = sk_parser_name(parser);
    test->builtin = sk_find_test(test->name);
    if (sk_parser_accept(parser, "("))
        parse_arguments(parser, test);
    else if (at_bare_argument(parser->next))
        test->items = parse_postfix(parser, parse_primary(parser));
    if (!negated)
        return test;
    sk_node *negation = sk_parser_node(parser, SK_NODE_NOT, NULL);
    negation->right = test;
    return negation;
}

static sk_node *parse_filtered(sk_parser *parser) {
    for (sk_node *node = parse_signed(parser);;) {
        if (sk_parser_accept(parser, "|"))
            node = sk_parse_filter(parser, node);
        else if (sk_parser_accept(parser, "is"))
            node = parse_test(parser, node);
        else if (sk_parser_accept(parser, "("))
            node = parse_arguments(parser, sk_parser_node(parser, SK_NODE_CALL, node));
        else
            return node;
    }
}

/* Takes an operator from `first` to `last`, and returns its node, or NULL. */
static sk_node *accept_operator(sk_parser *parser, sk_operator first, sk_operator last) {
    for (sk_operator operation = first; operation <= last; operation++) {
        bool is_not_in = operation == SK_OPERATOR_NOT_IN && sk_lexeme_is(parser->next, "not") &&
                         sk_lexeme_is(parser->next + 1, "in");
        if (is_not_in || sk_lexeme_is(parser->next, sk_operator_spelling(operation))) {
            sk_node *node = sk_parser_node(parser, SK_NODE_BINARY, NULL);
            node->operation = operation;
            parser->next += is_not_in ? 2 : 1;
            return node;
        }
    }
    return NULL;
}

/* Parses operators of `level` and tighter ones. All group to the left, even the power. */
static sk_node *parse_arithmetic(sk_parser *parser, size_t level) {
    static const sk_operator levels[][2] = {{SK_OPERATOR_ADD, SK_OPERATOR_SUBTRACT},
                                            {SK_OPERATOR_CONCATENATE, SK_OPERATOR_CONCATENATE},
                                            {SK_OPERATOR_MULTIPLY, SK_OPERATOR_MODULO},
                                            {SK_OPERATOR_POWER, SK_OPERATOR_POWER}};
    if (level == SK_COUNT(levels))
        return parse_filtered(parser);
    sk_run_enter(parser->run);
    sk_node *left = parse_arithmetic(parser, level + 1);
    for (sk_node *node; (node = accept_operator(parser, levels[level][0], levels[level][1]));) {
        node->left = left;
        node->right = parse_arithmetic(parser, level + 1);
        left = node;
    }
    sk_run_leave(parser->run);
    return left;
}

static sk_node *parse_comparison(sk_parser *parser) {
    sk_node *left = parse_arithmetic(parser, 0), *links = NULL, **end = &links;
    for (sk_node *link; (link = accept_operator(parser, SK_OPERATOR_EQUAL, SK_OPERATOR_NOT_IN));) {
        link->right = parse_arithmetic(parser, 0);
        end = sk_node_link(end, link);
    }
    if (!links)
        return left;
    sk_node *node = sk_parser_node(parser, SK_NODE_COMPARE, left);
    node->items = links;
    return node;
}

static sk_node *parse_negation(sk_parser *parser) {
    if (!sk_parser_accept(parser, "not"))
        return parse_comparison(parser);
    sk_node *node = sk_parser_node(parser, SK_NODE_NOT, NULL);
    sk_run_enter(parser->run);
    node->right = parse_negation(parser);
    sk_run_leave(parser->run);
    return node;
}

static sk_node *parse_logical(sk_parser *parser, const char *word, sk_node_kind kind,
                              sk_parse_fn *parse_operand) {
    sk_node *node = parse_operand(parser);
    while (sk_parser_accept(parser, word)) {
        node = sk_parser_node(parser, kind, node);
        node->right = parse_operand(parser);
    }
    return node;
}

static sk_node *parse_conjunction(sk_parser *parser) {
    return parse_logical(parser, "and", SK_NODE_AND, parse_negation);
}

sk_node *sk_parse_disjunction(sk_parser *parser) {
    return parse_logical(parser, "or", SK_NODE_OR, parse_conjunction);
}

sk_node *sk_parse_expression(sk_parser *parser) {
    sk_run_enter(parser->run);
    sk_node *node = sk_parse_disjunction(parser);
    while (sk_parser_accept(parser, "if")) {
        node = sk_parser_node(parser, SK_NODE_CONDITIONAL, node);
        node->condition = sk_parse_disjunction(parser);
        node->right = sk_parser_accept(parser, "else")
                          ? sk_parse_expression(parser)
                          : sk_parser_constant(parser, sk_undefined(NULL));
    }
    sk_run_leave(parser->run);
    return node;
}

static bool ends_tuple(const sk_lexeme *next) {
    return sk_lexeme_is(next, ")") || sk_lexeme_is(next, "}}") || sk_lexeme_is(next, "%}") ||
           sk_lexeme_is(next, "in");
}

sk_node *sk_parse_tuple(sk_parser *parser, sk_parse_fn *parse_item) {
    sk_node *first = parse_item(parser);
    if (!sk_lexeme_is(parser->next, ","))
        return first;
    sk_node *tuple = sk_parser_node(parser, SK_NODE_TUPLE, NULL);
    sk_node **end = sk_node_link(&tuple->items, first);
    while (sk_parser_accept(parser, ",") && !ends_tuple(parser->next))
        end = sk_node_link(end, parse_item(parser));
    return tuple;
}
