/* Numbers. Bounds and multipleOf are enforced digit by digit, in exact decimals. */
#include "decode/grammar/schema/compiler.h"

#include "base/number.h"
#include "decode/grammar/schema/decimal.h"

enum {
    MAX_STEP = 1024, /* without its zeros; each remainder costs rules at each place */
    /* A number with more digits before its point has no fraction: a double could not hold it. */
    MAX_DIGITS_BEFORE_FRACTION = 15,
};

/* The numbers low, low + step, ..., high. */
typedef struct series {
    sk_decimal low, high, step;
} series;

typedef struct writer {
    sk_builder *builder;
    sk_table written; /* the value is the rule */
} writer;

static sk_decimal greatest_divisor(sk_decimal a, sk_decimal b) {
    return b ? greatest_divisor(b, a % b) : a;
}

/* Those of a series that lie from `low` to `high`. None if it comes out with low above high. */
static series clip(series numbers, sk_decimal low, sk_decimal high) {
    if (numbers.low < low)
        numbers.low += SK_CEIL_DIV(low - numbers.low, numbers.step) * numbers.step;
    if (numbers.high > high)
        numbers.high -= SK_CEIL_DIV(numbers.high - high, numbers.step) * numbers.step;
    return numbers;
}

static sk_rule build_digits(sk_builder *builder, uint32_t least, uint32_t most) {
    return sk_build_repeat(builder, sk_build_range(builder, '0', '9'), least, most);
}

static sk_rule write_from(writer *self, int place, series numbers);

/* One digit, which is worth 10^place units, and all after it. */
static sk_rule write_digit(writer *self, int place, series numbers) {
    sk_builder *builder = self->builder;
    sk_decimal unit = sk_power_of_ten(place);
    sk_rule rests[10], rule = SK_NOTHING;
    for (int digit = 0; digit < 10; digit++) {
        series rest = clip(numbers, digit * unit, (digit + 1) * unit - 1);
        rest.low -= digit * unit;
        rest.high -= digit * unit;
        rests[digit] = rest.low <= rest.high ? write_from(self, place - 1, rest) : SK_NOTHING;
    }
    for (uint32_t first = 0, last = 0; first < 10; first = ++last) {
        while (last < 9 && rests[last + 1] == rests[first])
            last++;
        sk_rule digits = sk_build_range(builder, '0' + first, '0' + last);
        rule = SK_CHOICE(builder, SK_SEQUENCE(builder, digits, rests[first]), rule);
    }
    return rule;
}

/* The digits of a series from `place` down, with the point if they reach it. */
static sk_rule write_from(writer *self, int place, series numbers) {
    sk_builder *builder = self->builder;
    bool in_fraction = place < SK_FRACTION_DIGITS;
    if (place < 0 || (in_fraction && numbers.step % sk_power_of_ten(place + 1) == 0))
        return SK_EMPTY;
    sk_decimal key[] = {numbers.low, numbers.high, numbers.step, place};
    uint32_t number;
    sk_table_result result = sk_table_add(&self->written, key, sizeof key, &number);
    if (!sk_builder_allocated(builder, result) || !sk_builder_spend(builder, 4))
        return SK_NOTHING;
    if (result == SK_TABLE_FOUND)
        return self->written.entries[number].value;
    sk_rule rule = write_digit(self, place, numbers);
    if (place == SK_FRACTION_DIGITS - 1)
        rule = SK_SEQUENCE(builder, sk_build_literal(builder, "."), rule);
    if (in_fraction && numbers.low == 0)
        rule = sk_build_optional(builder, rule);
    self->written.entries[number].value = rule;
    return rule;
}

static sk_rule build_fraction(sk_builder *builder) {
    return sk_build_optional(builder, SK_SEQUENCE(builder, sk_build_literal(builder, "."),
                                                  build_digits(builder, 1, SK_FRACTION_DIGITS)));
}

static sk_rule build_exponent_mark(sk_builder *builder) {
    return SK_CHOICE(builder, sk_build_literal(builder, "e"), sk_build_literal(builder, "E"));
}

/* From 1e-17 to 9.99e-1. */
static sk_rule build_small_number(sk_builder *builder) {
    sk_rule nonzero = sk_build_range(builder, '1', '9');
    sk_rule exponent = SK_CHOICE(
        builder, nonzero, SK_SEQUENCE(builder, sk_build_literal(builder, "0"), nonzero),
        SK_SEQUENCE(builder, sk_build_literal(builder, "1"), sk_build_range(builder, '0', '7')));
    return SK_SEQUENCE(builder, nonzero, build_fraction(builder), build_exponent_mark(builder),
                       sk_build_literal(builder, "-"), exponent);
}

/* The multiples of `step` from `low` to `high`, leaving out the negative ones. */
static sk_rule write_magnitudes(writer *self, sk_decimal low, sk_decimal high, sk_decimal step) {
    sk_decimal one = sk_power_of_ten(SK_FRACTION_DIGITS);
    bool has_all_small = step == 1 && low <= 1 && high >= one;
    sk_rule rule = has_all_small ? build_small_number(self->builder) : SK_NOTHING;
    for (int digits = 1; digits <= SK_WHOLE_DIGITS; digits++) {
        if (digits == MAX_DIGITS_BEFORE_FRACTION + 1)
            step = step / greatest_divisor(step, one) * one;
        int place = SK_FRACTION_DIGITS + digits - 1;
        sk_decimal first = digits == 1 ? 0 : sk_power_of_ten(place);
        sk_decimal last = sk_power_of_ten(place + 1) - 1;
        series numbers = clip((series){0, last - last % step, step}, SK_MAX(low, first), high);
        if (numbers.low <= numbers.high)
            rule = SK_CHOICE(self->builder, write_from(self, place, numbers), rule);
    }
    return rule;
}

static sk_rule build_any_number(sk_builder *builder, bool only_whole) {
    sk_rule minus = sk_build_literal(builder, "-");
    sk_rule positive = SK_SEQUENCE(builder, sk_build_range(builder, '1', '9'),
                                   build_digits(builder, 0, SK_WHOLE_DIGITS - 1));
    sk_rule whole = SK_SEQUENCE(builder, sk_build_optional(builder, minus),
                                SK_CHOICE(builder, sk_build_literal(builder, "0"), positive));
    if (only_whole)
        return whole;
    sk_rule sign = SK_CHOICE(builder, SK_EMPTY, minus, sk_build_literal(builder, "+"));
    sk_rule exponent =
        SK_SEQUENCE(builder, build_exponent_mark(builder), sign, build_digits(builder, 1, 2));
    return SK_SEQUENCE(builder, whole, build_fraction(builder),
                       sk_build_optional(builder, exponent));
}

/* Moves `*bound` inwards. In draft 4 the exclusive keyword is a flag on the other one. */
static void tighten(sk_decimal *bound, int direction, json_object *inclusive,
                    json_object *exclusive) {
    bool is_flag = json_object_is_type(exclusive, json_type_boolean);
    json_object *values[] = {inclusive, is_flag ? NULL : exclusive};
    for (size_t i = 0; i < SK_COUNT(values); i++) {
        if (!values[i])
            continue;
        bool is_exclusive = is_flag ? json_object_get_boolean(exclusive) : i == 1;
        sk_decimal candidate = sk_decimal_bound(values[i], direction, is_exclusive);
        if ((candidate - *bound) * direction > 0)
            *bound = candidate;
    }
}

static bool is_simple_step(sk_decimal step) {
    while (step % 10 == 0)
        step /= 10;
    return step <= MAX_STEP;
}

/* The least common multiple of `step` and the schema's multipleOf. */
static sk_decimal widen_step(sk_compiler *compiler, const sk_schema *schema, sk_decimal step) {
    json_object *multiple = schema->values[SK_MULTIPLE_OF];
    if (!multiple)
        return step;
    sk_decimal factor, largest = sk_power_of_ten(SK_FRACTION_DIGITS + MAX_DIGITS_BEFORE_FRACTION);
    if (sk_decimal_of(multiple, &factor) && factor > 0) {
        factor /= greatest_divisor(factor, step);
        if (factor <= largest / step && is_simple_step(factor * step))
            return factor * step;
    }
    sk_refuse(compiler, schema, "multipleOf", SAKER_ERROR_UNSUPPORTED,
              "must be from 1e-18 to 1e15, and a power of ten times a whole number up to %d",
              MAX_STEP);
    return step;
}

sk_rule sk_compile_number(sk_compiler *compiler, const sk_parts *parts, bool only_whole) {
    sk_builder *builder = compiler->builder;
    if (!sk_first_with(parts, sk_keywords_for(SK_TYPE_NUMBER)))
        return build_any_number(builder, only_whole);
    if (!sk_builder_spend(builder, SK_DECIMAL_STEPS * parts->count))
        return SK_NOTHING;
    sk_decimal high = sk_power_of_ten(SK_FRACTION_DIGITS + SK_WHOLE_DIGITS), low = -high;
    sk_decimal step = only_whole ? sk_power_of_ten(SK_FRACTION_DIGITS) : 1;
    SK_EACH_PART(part, parts) {
        json_object *const *values = part->schema->values;
        tighten(&low, 1, values[SK_MINIMUM], values[SK_EXCLUSIVE_MINIMUM]);
        tighten(&high, -1, values[SK_MAXIMUM], values[SK_EXCLUSIVE_MAXIMUM]);
        step = widen_step(compiler, part->schema, step);
    }
    writer self = {.builder = builder};
    sk_rule positive = write_magnitudes(&self, low, high, step);
    sk_rule negative = write_magnitudes(&self, SK_MAX(-high, 1), -low, step);
    sk_table_free(&self.written);
    return SK_CHOICE(builder, positive,
                     SK_SEQUENCE(builder, sk_build_literal(builder, "-"), negative));
}
