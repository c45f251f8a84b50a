#include "text/template/operators.h"

#include <math.h>

#include "text/template/builtin.h"

const char *sk_operator_spelling(sk_operator operation) {
    static const char *const spellings[] = {"==", "!=", "<", "<=", ">", ">=", "in", "not in",
                                            "+",  "-",  "~", "*",  "/", "//", "%",  "**"};
    return spellings[operation];
}

static bool compare(sk_run *run, sk_operator operation, sk_value first, sk_value second) {
    switch (operation) {
    case SK_OPERATOR_EQUAL: return sk_value_equal(run, first, second);
    case SK_OPERATOR_NOT_EQUAL: return !sk_value_equal(run, first, second);
    case SK_OPERATOR_LESS: return sk_value_less(run, first, second);
    case SK_OPERATOR_GREATER: return sk_value_less(run, second, first);
    case SK_OPERATOR_LESS_OR_EQUAL:
        return sk_value_less(run, first, second) || sk_value_equal(run, first, second);
    case SK_OPERATOR_GREATER_OR_EQUAL:
        return sk_value_less(run, second, first) || sk_value_equal(run, first, second);
    default: return sk_value_contains(run, second, first) == (operation == SK_OPERATOR_IN);
    }
}

/* Like the compiler's checked arithmetic, these return whether the result overflows. */
static bool power_overflows(int64_t base, int64_t exponent, int64_t *result) {
    for (*result = 1; exponent; exponent /= 2)
        if ((exponent % 2 && __builtin_mul_overflow(*result, base, result)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return true;
    return false;
}

static bool division_overflows(int64_t left, int64_t right, bool want_remainder, int64_t *result) {
    if (right == -1)
        return __builtin_mul_overflow(left, want_remainder ? 0 : -1, result);
    bool round_down = left % right != 0 && (left < 0) != (right < 0);
    *result = want_remainder ? left % right + (round_down ? right : 0) : left / right - round_down;
    return false;
}

static int64_t integer_result(sk_run *run, sk_operator operation, int64_t left, int64_t right) {
    int64_t result;
    bool overflow;
    switch (operation) {
    case SK_OPERATOR_ADD: overflow = __builtin_add_overflow(left, right, &result); break;
    case SK_OPERATOR_SUBTRACT: overflow = __builtin_sub_overflow(left, right, &result); break;
    case SK_OPERATOR_MULTIPLY: overflow = __builtin_mul_overflow(left, right, &result); break;
    case SK_OPERATOR_POWER: overflow = power_overflows(left, right, &result); break;
    default:
        if (!right)
            sk_run_fail(run, "division by zero");
        overflow = division_overflows(left, right, operation == SK_OPERATOR_MODULO, &result);
    }
    if (overflow)
        sk_run_stop(run, SAKER_ERROR_LIMIT, "integers are limited to 64 bits");
    return result;
}

static double real_result(sk_run *run, sk_operator operation, double left, double right) {
    switch (operation) {
    case SK_OPERATOR_ADD: return left + right;
    case SK_OPERATOR_SUBTRACT: return left - right;
    case SK_OPERATOR_MULTIPLY: return left * right;
    case SK_OPERATOR_POWER:
        if (!isfinite(pow(left, right)) && isfinite(left) && isfinite(right))
            sk_run_fail(run, "a power has no finite, real result");
        return pow(left, right);
    default: break;
    }
    if (right == 0)
        sk_run_fail(run, "division by zero");
    if (operation == SK_OPERATOR_DIVIDE)
        return left / right;
    double rest = fmod(left, right);
    if (rest == 0)
        rest = copysign(0, right);
    else if ((rest < 0) != (right < 0))
        rest += right;
    if (operation == SK_OPERATOR_MODULO)
        return rest;
    return copysign(round((left - rest) / right), left / right);
}

static sk_value arithmetic(sk_run *run, sk_operator operation, sk_value left, sk_value right) {
    bool whole = sk_is_whole(left) && sk_is_whole(right) && operation != SK_OPERATOR_DIVIDE &&
                 !(operation == SK_OPERATOR_POWER && right.integer < 0);
    if (whole)
        return sk_integer(integer_result(run, operation, sk_value_integer(run, left),
                                         sk_value_integer(run, right)));
    return sk_float(
        real_result(run, operation, sk_value_real(run, left), sk_value_real(run, right)));
}

static bool is_joinable(sk_value value) {
    return value.kind == SK_STRING || value.kind == SK_LIST || value.kind == SK_TUPLE;
}

static sk_value join(sk_run *run, sk_value left, sk_value right) {
    if (left.kind != SK_STRING)
        return sk_sequence_of(left.kind, sk_list_join(run, left.list, right.list));
    if (left.variant == SK_MARKUP || right.variant == SK_MARKUP) {
        left = sk_value_escape(run, left);
        right = sk_value_escape(run, right);
    }
    left.string = sk_string_join(run, left.string, right.string);
    return left;
}

static sk_value repeat(sk_run *run, sk_value piece, int64_t count) {
    if (piece.kind == SK_STRING) {
        sk_writer out = {.run = run};
        sk_writer_add_repeated(&out, piece.string, count);
        piece.string = sk_writer_finish(&out);
        return piece;
    }
    sk_list *repeated = sk_list_new(run);
    for (; piece.list->count && count > 0; count--)
        for (size_t i = 0; i < piece.list->count; i++)
            sk_list_add(run, repeated, sk_list_at(piece.list, i));
    return sk_sequence_of(piece.kind, repeated);
}

sk_value sk_operate(sk_run *run, sk_operator operation, sk_value left, sk_value right) {
    if (operation <= SK_OPERATOR_NOT_IN)
        return sk_boolean(compare(run, operation, left, right));
    if (operation == SK_OPERATOR_CONCATENATE)
        return sk_text(sk_string_join(run, sk_value_str(run, left), sk_value_str(run, right)));
    if (sk_is_number(left) && sk_is_number(right))
        return arithmetic(run, operation, left, right);
    if (operation == SK_OPERATOR_ADD && left.kind == right.kind && is_joinable(left))
        return join(run, left, right);
    if (operation == SK_OPERATOR_MULTIPLY && is_joinable(left) && sk_is_whole(right))
        return repeat(run, left, sk_value_integer(run, right));
    if (operation == SK_OPERATOR_MULTIPLY && is_joinable(right) && sk_is_whole(left))
        return repeat(run, right, sk_value_integer(run, left));
    if (operation == SK_OPERATOR_MODULO && left.kind == SK_STRING)
        return sk_text(sk_format_percent(run, left.string, right));
    sk_value_require_defined(run, left);
    sk_value_require_defined(run, right);
    sk_run_fail(run, "cannot apply '%s' to %s and %s", sk_operator_spelling(operation),
                sk_value_type(left), sk_value_type(right));
}
