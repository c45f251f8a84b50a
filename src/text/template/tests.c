/* What can follow `is`. */
#include "text/template/builtin.h"

#define KIND(name) (1 << SK_##name)

/* An undefined value passes for a sequence and a function, since Python only looks for methods. */
enum {
    SEQUENCES =
        KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(RANGE) | KIND(DICT),
    ITERABLES = SEQUENCES | KIND(VIEW) | KIND(GENERATOR) | KIND(LOOP),
    CALLABLES = KIND(UNDEFINED) | KIND(METHOD) | KIND(MACRO) | KIND(LOOP),
    NUMBERS = KIND(BOOLEAN) | KIND(INTEGER) | KIND(FLOAT),
};

static sk_value has_kind(sk_run *run, const sk_call *call) {
    (void)run;
    return sk_boolean(call->mode >> call->self.kind & 1);
}

static sk_value is_boolean(sk_run *run, const sk_call *call) {
    (void)run;
    return sk_boolean(call->self.kind == SK_BOOLEAN && call->self.integer == call->mode);
}

static sk_value is_escaped(sk_run *run, const sk_call *call) {
    (void)run;
    return sk_boolean(call->self.variant == SK_MARKUP);
}

static sk_value is_same(sk_run *run, const sk_call *call) {
    sk_value one = call->self, other = call->at[0];
    if (one.kind != other.kind || one.kind == SK_UNDEFINED)
        return sk_boolean(false);
    return sk_boolean(one.kind > SK_STRING ? one.list == other.list
                                           : sk_value_equal(run, one, other));
}

static sk_value compare(sk_run *run, const sk_call *call) {
    return sk_operate(run, (sk_operator)call->mode, call->self, call->at[0]);
}

/* The mode is the remainder, and the divisor is 2 unless given. */
static sk_value has_remainder(sk_run *run, const sk_call *call) {
    sk_value divisor = call->at[0].kind == SK_ABSENT ? sk_integer(2) : call->at[0];
    sk_value rest = sk_operate(run, SK_OPERATOR_MODULO, call->self, divisor);
    return sk_boolean(sk_value_equal(run, rest, sk_integer(call->mode)));
}

static sk_value has_case(sk_run *run, const sk_call *call) {
    return sk_boolean(sk_has_case(run, sk_value_str(run, call->self), (sk_letter_case)call->mode));
}

static sk_value names_filter(sk_run *run, const sk_call *call) {
    return sk_boolean(sk_find_filter(sk_value_str(run, call->self)));
}

static sk_value names_test(sk_run *run, const sk_call *call) {
    return sk_boolean(sk_find_test(sk_value_str(run, call->self)));
}

const sk_builtin sk_tests[] = {
    {"!=", compare, "other", SK_OPERATOR_NOT_EQUAL},
    {"<", compare, "other", SK_OPERATOR_LESS},
    {"<=", compare, "other", SK_OPERATOR_LESS_OR_EQUAL},
    {"==", compare, "other", SK_OPERATOR_EQUAL},
    {">", compare, "other", SK_OPERATOR_GREATER},
    {">=", compare, "other", SK_OPERATOR_GREATER_OR_EQUAL},
    {"boolean", has_kind, "", KIND(BOOLEAN)},
    {"callable", has_kind, "", CALLABLES},
    {"defined", has_kind, "", ~KIND(UNDEFINED)},
    {"divisibleby", has_remainder, "num", 0},
    {"eq", compare, "other", SK_OPERATOR_EQUAL},
    {"equalto", compare, "other", SK_OPERATOR_EQUAL},
    {"escaped", is_escaped, "", 0},
    {"even", has_remainder, "", 0},
    {"false", is_boolean, "", false},
    {"filter", names_filter, "", 0},
    {"float", has_kind, "", KIND(FLOAT)},
    {"ge", compare, "other", SK_OPERATOR_GREATER_OR_EQUAL},
    {"greaterthan", compare, "other", SK_OPERATOR_GREATER},
    {"gt", compare, "other", SK_OPERATOR_GREATER},
    {"in", compare, "seq", SK_OPERATOR_IN},
    {"integer", has_kind, "", KIND(INTEGER)},
    {"iterable", has_kind, "", ITERABLES},
    {"le", compare, "other", SK_OPERATOR_LESS_OR_EQUAL},
    {"lessthan", compare, "other", SK_OPERATOR_LESS},
    {"lower", has_case, "", SK_CASE_LOWER},
    {"lt", compare, "other", SK_OPERATOR_LESS},
    {"mapping", has_kind, "", KIND(DICT)},
    {"ne", compare, "other", SK_OPERATOR_NOT_EQUAL},
    {"none", has_kind, "", KIND(NONE)},
    {"number", has_kind, "", NUMBERS},
    {"odd", has_remainder, "", 1},
    {"sameas", is_same, "other", 0},
    {"sequence", has_kind, "", SEQUENCES},
    {"string", has_kind, "", KIND(STRING)},
    {"test", names_test, "", 0},
    {"true", is_boolean, "", true},
    {"undefined", has_kind, "", KIND(UNDEFINED)},
    {"upper", has_case, "", SK_CASE_UPPER},
    {0},
};
