/* Set operations on rules that are made of characters and have no recursion but at their ends. */
#ifndef SK_DECODE_GRAMMAR_INTERSECT_H
#define SK_DECODE_GRAMMAR_INTERSECT_H

#include "decode/grammar/rules.h"

enum { SK_MAX_PRODUCT_STATES = 20000 };

/* The texts of both rules. */
sk_rule sk_build_intersection(sk_builder *builder, sk_rule first, sk_rule second);

#endif
