/* Cutting a template into lexemes, with trim_blocks and lstrip_blocks applied. */
#ifndef SK_TEXT_TEMPLATE_LEXER_H
#define SK_TEXT_TEMPLATE_LEXER_H

#include "text/template/value.h"

typedef enum sk_lexeme_kind {
    SK_LEXEME_END,      /* of the template */
    SK_LEXEME_TEXT,     /* outside tags */
    SK_LEXEME_NAME,     /* keywords too */
    SK_LEXEME_CONSTANT, /* a string or a number */
    SK_LEXEME_SYMBOL,   /* an operator, or one of {{ }} {% %} without its + or - */
} sk_lexeme_kind;

typedef struct sk_lexeme {
    sk_lexeme_kind kind;
    int line;
    sk_value value; /* the constant; otherwise a string with the spelling */
} sk_lexeme;

/* `source` is valid UTF-8. The last lexeme is an end. */
const sk_lexeme *sk_lex(sk_run *run, sk_bytes source);

#endif
