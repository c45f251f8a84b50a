/* Most of a pattern turns into rules as it is read. Anchors and lookaheads depend on the text round
 * them, so they are kept as a tree, which is then resolved from the right. */
#include "decode/grammar/regex/regex.h"

#include "decode/grammar/intersect.h"
#include "decode/grammar/regex/reader.h"

enum {
    MAX_PATTERN_SIZE = 65536,
    MAX_GROUP_DEPTH = 64,
    MAX_ASSERTIONS = 256,
    MAX_COUNT = 1000000,
};

typedef enum piece_kind { PLAIN, THEN, OR, START, END, AHEAD, NOT_AHEAD } piece_kind;

typedef struct piece {
    piece_kind kind;
    sk_rule rule;               /* of a PLAIN */
    struct piece *left, *right; /* a lookahead has only the left */
} piece;

typedef struct parser {
    sk_regex_reader reader;
    sk_builder *builder;
    sk_arena arena;
    int depth, assertions;
} parser;

static piece plain(sk_rule rule) {
    return (piece){.kind = PLAIN, .rule = rule};
}

static piece branch(parser *self, piece_kind kind, piece left, piece right) {
    piece *children = sk_arena_alloc(&self->arena, 2, sizeof *children);
    if (!children) {
        sk_builder_allocated(self->builder, false);
        return plain(SK_NOTHING);
    }
    children[0] = left;
    children[1] = right;
    return (piece){.kind = kind, .left = children, .right = children + 1};
}

/* Plain neighbours are merged, which keeps the tree about as deep as it has assertions. */
static piece join(parser *self, piece_kind kind, piece left, piece right) {
    if (left.kind == PLAIN && right.kind == PLAIN)
        return plain(kind == THEN ? SK_SEQUENCE(self->builder, left.rule, right.rule)
                                  : SK_CHOICE(self->builder, left.rule, right.rule));
    if (left.kind != kind || left.right->kind != PLAIN || right.kind != PLAIN)
        return branch(self, kind, left, right);
    *left.right = join(self, kind, *left.right, right);
    return left;
}

static piece assertion(parser *self, piece_kind kind, piece inside) {
    if (++self->assertions > MAX_ASSERTIONS)
        sk_builder_fail(self->builder, SAKER_ERROR_LIMIT,
                        "a pattern is limited to %d anchors and lookaheads", MAX_ASSERTIONS);
    return branch(self, kind, inside, plain(SK_EMPTY));
}

static piece read_alternatives(parser *self);

static void skip_group_prefix(sk_regex_reader *reader) {
    if (sk_regex_skip(reader, "?<=") || sk_regex_skip(reader, "?<!")) {
        sk_regex_unsupported(reader, "a lookbehind");
    } else if (sk_regex_skip(reader, "?<") || sk_regex_skip(reader, "?P<")) {
        while (sk_regex_peek(reader, 0) >= 0 && !sk_regex_skip(reader, ">"))
            reader->offset++;
    } else if (!sk_regex_skip(reader, "?:") && sk_regex_skip(reader, "?")) {
        sk_regex_unsupported(reader, "a flag or a special group");
    }
}

/* What follows (. */
static piece read_group(parser *self) {
    sk_regex_reader *reader = &self->reader;
    piece_kind kind = sk_regex_skip(reader, "?=")   ? AHEAD
                      : sk_regex_skip(reader, "?!") ? NOT_AHEAD
                                                    : PLAIN;
    if (kind == PLAIN)
        skip_group_prefix(reader);
    if (++self->depth > MAX_GROUP_DEPTH)
        sk_builder_fail(self->builder, SAKER_ERROR_LIMIT,
                        "a pattern is limited to %d levels of groups", MAX_GROUP_DEPTH);
    piece inside = read_alternatives(self);
    self->depth--;
    if (!sk_regex_skip(reader, ")"))
        sk_regex_malformed(reader, "a ) is missing");
    return kind == PLAIN ? inside : assertion(self, kind, inside);
}

/* Leaves `*count` alone if no digit comes next. */
static bool read_count(sk_regex_reader *reader, uint32_t *count) {
    size_t start = reader->offset;
    uint32_t value = 0;
    for (int digit; (digit = sk_regex_peek(reader, 0)) >= '0' && digit <= '9'; reader->offset++) {
        value = 10 * value + (uint32_t)(digit - '0');
        if (value > MAX_COUNT)
            sk_builder_fail(reader->builder, SAKER_ERROR_LIMIT,
                            "a count in a pattern is limited to %d", MAX_COUNT);
    }
    if (reader->offset > start)
        *count = value;
    return reader->offset > start;
}

/* A brace that starts no count stands for itself. */
static bool read_quantifier(sk_regex_reader *reader, uint32_t *least, uint32_t *most) {
    size_t start = reader->offset;
    int symbol = sk_regex_peek(reader, 0);
    *least = symbol == '+';
    *most = symbol == '?' ? 1 : SK_UNBOUNDED;
    if (sk_regex_skip(reader, "*") || sk_regex_skip(reader, "+") || sk_regex_skip(reader, "?"))
        return true;
    if (sk_regex_skip(reader, "{,") && read_count(reader, most))
        sk_regex_unsupported(reader, "{,n}, which dialects read differently,");
    reader->offset = start;
    if (sk_regex_skip(reader, "{") && read_count(reader, least)) {
        if (sk_regex_skip(reader, ","))
            read_count(reader, most);
        else
            *most = *least;
        if (sk_regex_skip(reader, "}"))
            return true;
    }
    reader->offset = start;
    return false;
}

static piece read_atom(parser *self) {
    sk_regex_reader *reader = &self->reader;
    uint32_t least, most;
    if (sk_regex_skip(reader, "("))
        return read_group(self);
    if (sk_regex_skip(reader, "^") || sk_regex_skip(reader, "\\A"))
        return assertion(self, START, plain(SK_EMPTY));
    if (sk_regex_skip(reader, "$") || sk_regex_skip(reader, "\\Z") || sk_regex_skip(reader, "\\z"))
        return assertion(self, END, plain(SK_EMPTY));
    if (read_quantifier(reader, &least, &most))
        sk_regex_malformed(reader, "there is nothing to repeat");
    return plain(sk_regex_read_set(reader));
}

static sk_rule without_empty(sk_builder *builder, sk_rule rule) {
    return sk_shortest(builder, rule) ? rule : sk_build_difference(builder, rule, SK_EMPTY);
}

static piece read_repeated(parser *self) {
    piece atom = read_atom(self);
    uint32_t least, most;
    if (!read_quantifier(&self->reader, &least, &most))
        return atom;
    sk_regex_skip(&self->reader, "?"); /* a lazy repeat matches the same texts */
    if (least > most)
        sk_regex_malformed(&self->reader, "a count runs backwards");
    if (most == 1)
        return least ? atom : join(self, OR, atom, plain(SK_EMPTY));
    if (atom.kind != PLAIN)
        sk_regex_unsupported(&self->reader, "a repeated anchor or lookahead");
    /* Rounds that take no text would only multiply the readings. */
    least = sk_shortest(self->builder, atom.rule) ? least : 0;
    return plain(
        sk_build_repeat(self->builder, without_empty(self->builder, atom.rule), least, most));
}

static piece read_sequence(parser *self) {
    piece sequence = plain(SK_EMPTY);
    for (int next; (next = sk_regex_peek(&self->reader, 0)) >= 0 && next != '|' && next != ')';)
        sequence = join(self, THEN, sequence, read_repeated(self));
    return sequence;
}

static piece read_alternatives(parser *self) {
    piece alternatives = read_sequence(self);
    while (sk_regex_skip(&self->reader, "|"))
        alternatives = join(self, OR, alternatives, read_sequence(self));
    return alternatives;
}

/* What the rest of the text may be: if it is the whole text, and if something came before it. */
typedef struct rest {
    sk_rule whole, later;
} rest;

static rest anything(sk_builder *builder) {
    sk_rule any = sk_build_any_text(builder, 0);
    return (rest){any, any};
}

static rest after_plain(sk_builder *builder, sk_rule rule, rest after) {
    sk_rule later = SK_SEQUENCE(builder, rule, after.later);
    if (after.whole == after.later || sk_shortest(builder, rule) > 0)
        return (rest){later, later};
    sk_rule some =
        after.later == SK_NOTHING || rule == SK_EMPTY ? SK_NOTHING : without_empty(builder, rule);
    return (rest){SK_CHOICE(builder, after.whole, SK_SEQUENCE(builder, some, after.later)), later};
}

static sk_rule only_empty(const sk_builder *builder, sk_rule rule) {
    return sk_shortest(builder, rule) ? SK_NOTHING : SK_EMPTY;
}

static rest resolve(sk_builder *builder, const piece *at, rest after);

static rest look_ahead(sk_builder *builder, const piece *at, rest after) {
    sk_rule (*combine)(sk_builder *, sk_rule, sk_rule) =
        at->kind == AHEAD ? sk_build_intersection : sk_build_difference;
    rest ahead = resolve(builder, at->left, anything(builder));
    sk_rule whole = combine(builder, after.whole, ahead.whole);
    bool is_same = after.whole == after.later && ahead.whole == ahead.later;
    return (rest){whole, is_same ? whole : combine(builder, after.later, ahead.later)};
}

/* The rest of the text before a piece, given the rest after it. */
static rest resolve(sk_builder *builder, const piece *at, rest after) {
    switch (at->kind) {
    case PLAIN: return after_plain(builder, at->rule, after);
    case THEN: return resolve(builder, at->left, resolve(builder, at->right, after));
    case OR: {
        rest left = resolve(builder, at->left, after), right = resolve(builder, at->right, after);
        return (rest){SK_CHOICE(builder, left.whole, right.whole),
                      SK_CHOICE(builder, left.later, right.later)};
    }
    case START: return (rest){after.whole, SK_NOTHING};
    case END: return (rest){only_empty(builder, after.whole), only_empty(builder, after.later)};
    default: return look_ahead(builder, at, after);
    }
}

sk_rule sk_build_regex(sk_builder *builder, sk_bytes pattern) {
    if (pattern.size > MAX_PATTERN_SIZE)
        sk_builder_fail(builder, SAKER_ERROR_LIMIT, "a pattern is limited to %d bytes",
                        MAX_PATTERN_SIZE);
    parser self = {.reader = {.builder = builder, .pattern = pattern}, .builder = builder};
    piece root = read_alternatives(&self);
    if (sk_regex_peek(&self.reader, 0) >= 0)
        sk_regex_malformed(&self.reader, "a ) closes no group");
    rest match = resolve(builder, &root, anything(builder));
    sk_arena_free(&self.arena);
    if (match.whole == match.later)
        return SK_SEQUENCE(builder, sk_build_any_text(builder, 0), match.later);
    return SK_CHOICE(builder, match.whole,
                     SK_SEQUENCE(builder, sk_build_any_text(builder, 1), match.later));
}
