/* Statements. Each parser starts after the tag's name and ends after its last "%}". */
#include "text/template/parser.h"

#include "base/number.h"

static sk_node *parse_statements(sk_parser *parser);

static void end_tag(sk_parser *parser, const char *name) {
    sk_parser_expect(parser, name);
    sk_parser_expect(parser, "%}");
}

/* Parses from the end of a tag up to the name of the next one that divides or ends a block. */
static sk_node *parse_body(sk_parser *parser) {
    sk_parser_accept(parser, ":");
    sk_parser_expect(parser, "%}");
    return parse_statements(parser);
}

/* A body and its end tag, which `break` and `continue` cannot leave. */
static sk_node *parse_closed_body(sk_parser *parser, const char *end) {
    bool in_loop = parser->in_loop;
    parser->in_loop = false;
    sk_node *body = parse_body(parser);
    parser->in_loop = in_loop;
    end_tag(parser, end);
    return body;
}

static sk_node *parse_target(sk_parser *parser) {
    if (sk_parser_accept(parser, "(")) {
        sk_run_enter(parser->run);
        sk_node *inner = sk_parse_tuple(parser, parse_target);
        sk_run_leave(parser->run);
        sk_parser_expect(parser, ")");
        return inner;
    }
    sk_node *node = sk_parser_node(parser, SK_NODE_NAME, NULL);
    node->name = sk_parser_name(parser);
    if (sk_parser_accept(parser, ".")) {
        node = sk_parser_node(parser, SK_NODE_ATTRIBUTE, node);
        node->name = sk_parser_name(parser);
    }
    return node;
}

static void parse_if(sk_parser *parser, sk_node *node) {
    for (;; node = node->right) {
        node->condition = sk_parse_tuple(parser, sk_parse_disjunction);
        node->body = parse_body(parser);
        if (!sk_parser_accept(parser, "elif"))
            break;
        node->right = sk_parser_node(parser, SK_NODE_IF, NULL);
    }
    if (sk_parser_accept(parser, "else"))
        node->otherwise = parse_body(parser);
    end_tag(parser, "endif");
}

static void parse_for(sk_parser *parser, sk_node *node) {
    node->left = sk_parse_tuple(parser, parse_target);
    sk_parser_expect(parser, "in");
    node->right = sk_parse_tuple(parser, sk_parse_disjunction);
    if (sk_parser_accept(parser, "if"))
        node->condition = sk_parse_expression(parser);
    node->flag = sk_parser_accept(parser, "recursive");
    bool in_loop = parser->in_loop;
    parser->in_loop = true;
    node->body = parse_body(parser);
    parser->in_loop = in_loop;
    if (sk_parser_accept(parser, "else"))
        node->otherwise = parse_body(parser);
    end_tag(parser, "endfor");
}

/* The filters of a tag, applied to its body. The first may come without a bar. */
static sk_node *parse_capture(sk_parser *parser, bool bare_filter, const char *end) {
    sk_node *capture = sk_parser_node(parser, SK_NODE_CAPTURE, NULL), *filtered = capture;
    for (; bare_filter || sk_parser_accept(parser, "|"); bare_filter = false)
        filtered = sk_parse_filter(parser, filtered);
    capture->body = parse_closed_body(parser, end);
    return filtered;
}

static void parse_set(sk_parser *parser, sk_node *node) {
    node->left = sk_parse_tuple(parser, parse_target);
    if (sk_parser_accept(parser, "=")) {
        node->right = sk_parse_tuple(parser, sk_parse_expression);
        sk_parser_expect(parser, "%}");
    } else {
        node->right = parse_capture(parser, false, "endset");
    }
}

static void parse_filter_block(sk_parser *parser, sk_node *node) {
    node->right = parse_capture(parser, true, "endfilter");
}

static void parse_with(sk_parser *parser, sk_node *node) {
    for (sk_node **end = &node->items; !sk_lexeme_is(parser->next, "%}");) {
        if (node->items)
            sk_parser_expect(parser, ",");
        sk_node *binding = sk_parser_node(parser, SK_NODE_SET, parse_target(parser));
        sk_parser_expect(parser, "=");
        binding->right = sk_parse_expression(parser);
        end = sk_node_link(end, binding);
    }
    node->body = parse_body(parser);
    end_tag(parser, "endwith");
}

/* It marks the assistant's text for training, and renders as its body does. */
static void parse_generation(sk_parser *parser, sk_node *node) {
    node->body = parse_closed_body(parser, "endgeneration");
}

/* After the opening parenthesis. */
static void parse_parameters(sk_parser *parser, sk_node *node) {
    bool after_default = false;
    for (sk_node **end = &node->items; sk_parser_more_items(parser, ")", !node->items);) {
        sk_node *parameter = sk_parser_node(parser, SK_NODE_KEYWORD, NULL);
        parameter->name = sk_parser_name(parser);
        if (sk_parser_accept(parser, "="))
            parameter->right = sk_parse_expression(parser);
        else if (after_default)
            sk_run_fail(parser->run, "a parameter without a default follows one that has one");
        after_default = parameter->right != NULL;
        end = sk_node_link(end, parameter);
    }
}

static void parse_macro_body(sk_parser *parser, sk_node *node, const char *end) {
    unsigned outer_reads = parser->reads;
    parser->reads = 0;
    node->body = parse_closed_body(parser, end);
    node->reads = parser->reads;
    parser->reads |= outer_reads;
}

static void parse_macro(sk_parser *parser, sk_node *node) {
    node->name = sk_parser_name(parser);
    sk_parser_expect(parser, "(");
    parse_parameters(parser, node);
    parse_macro_body(parser, node, "endmacro");
}

static void parse_call_block(sk_parser *parser, sk_node *node) {
    node->name = parser->program->caller;
    if (sk_parser_accept(parser, "("))
        parse_parameters(parser, node);
    node->right = sk_parse_expression(parser);
    if (node->right->kind != SK_NODE_CALL)
        sk_run_fail(parser->run, "'call' needs a call");
    parse_macro_body(parser, node, "endcall");
}

static void parse_loop_control(sk_parser *parser, sk_node *node) {
    if (!parser->in_loop)
        sk_run_fail(parser->run, "'%s' is not directly in a loop",
                    node->kind == SK_NODE_BREAK ? "break" : "continue");
    sk_parser_expect(parser, "%}");
}

static sk_node *parse_tag(sk_parser *parser) {
    static const struct {
        const char *name;
        sk_node_kind kind;
        void (*parse)(sk_parser *parser, sk_node *node);
    } tags[] = {
        {"if", SK_NODE_IF, parse_if},
        {"for", SK_NODE_FOR, parse_for},
        {"set", SK_NODE_SET, parse_set},
        {"macro", SK_NODE_MACRO, parse_macro},
        {"call", SK_NODE_CALLER, parse_call_block},
        {"filter", SK_NODE_PRINT, parse_filter_block},
        {"with", SK_NODE_WITH, parse_with},
        {"generation", SK_NODE_WITH, parse_generation},
        {"break", SK_NODE_BREAK, parse_loop_control},
        {"continue", SK_NODE_CONTINUE, parse_loop_control},
    };
    for (size_t i = 0; i < SK_COUNT(tags); i++) {
        if (sk_parser_accept(parser, tags[i].name)) {
            sk_node *node = sk_parser_node(parser, tags[i].kind, NULL);
            tags[i].parse(parser, node);
            return node;
        }
    }
    const sk_string *name = sk_parser_name(parser);
    sk_run_stop(parser->run, SAKER_ERROR_UNSUPPORTED, "unknown tag '%.*s'", SK_SHOWN(*name));
}

static sk_node *parse_output(sk_parser *parser) {
    sk_node *node = sk_parser_node(parser, SK_NODE_PRINT, NULL);
    if (parser->next->kind == SK_LEXEME_TEXT) {
        node->right = sk_parser_constant(parser, parser->next++->value);
        return node;
    }
    sk_parser_expect(parser, "{{");
    node->right = sk_parse_tuple(parser, sk_parse_expression);
    sk_parser_expect(parser, "}}");
    return node;
}

static bool ends_body(const sk_lexeme *name) {
    static const char *const ends[] = {"elif",    "else",         "endif",   "endfor",
                                       "endset",  "endmacro",     "endcall", "endfilter",
                                       "endwith", "endgeneration"};
    for (size_t i = 0; i < SK_COUNT(ends); i++)
        if (sk_lexeme_is(name, ends[i]))
            return true;
    return false;
}

static sk_node *parse_statements(sk_parser *parser) {
    sk_node *statements = NULL;
    sk_run_enter(parser->run);
    for (sk_node **end = &statements; parser->next->kind != SK_LEXEME_END;) {
        bool is_tag = sk_parser_accept(parser, "{%");
        if (is_tag && ends_body(parser->next))
            break;
        end = sk_node_link(end, is_tag ? parse_tag(parser) : parse_output(parser));
    }
    sk_run_leave(parser->run);
    return statements;
}

void sk_parse_program(sk_run *run, sk_bytes source, sk_program *program) {
    sk_parser parser = {.run = run, .program = program, .spellings = sk_dict_new(run)};
    program->variables = sk_dict_new(run);
    program->loop = sk_parser_intern(&parser, sk_string_of(run, "loop"));
    program->caller = sk_parser_intern(&parser, sk_string_of(run, "caller"));
    program->varargs = sk_parser_intern(&parser, sk_string_of(run, "varargs"));
    program->kwargs = sk_parser_intern(&parser, sk_string_of(run, "kwargs"));
    parser.next = sk_lex(run, source);
    program->body = parse_statements(&parser);
    if (parser.next->kind != SK_LEXEME_END)
        sk_run_fail(run, "'%.*s' is outside any block", SK_SHOWN(*parser.next->value.string));
}
