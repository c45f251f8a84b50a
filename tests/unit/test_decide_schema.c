/* The forms of a decision's schema, its bad ones, and the check of a naive reply against one. */
#include "support.h"

#include <string.h>

#include "base/json.h"
#include "base/number.h"
#include "engine/decide/report.h"

/* The JSON below has backticks for its quotes. */
static sk_buffer requote(const char *text) {
    sk_buffer json = {0};
    sk_buffer_append_text(&json, text);
    for (char *quote = json.data; (quote = strchr(quote, '`'));)
        *quote = '"';
    return json;
}

static saker_status parse(const char *text, saker_schema **schema) {
    sk_buffer json = requote(text);
    saker_status status = saker_schema_parse(json.data, json.size, schema, &test_error);
    sk_buffer_free(&json);
    return status;
}

static void check_outline(const char *text, const char *expected) {
    saker_schema *schema;
    assert_ok(parse(text, &schema));
    sk_buffer outline = {0};
    const saker_field *field;
    for (size_t i = 0; (field = saker_schema_field(schema, i)); i++) {
        sk_buffer_printf(&outline, "%s%s(%s)%c", i ? " " : "", field->name, field->description,
                         field->type == SAKER_FIELD_BOOLEAN ? '?' : '=');
        for (size_t j = 0; j < field->choice_count; j++)
            sk_buffer_printf(&outline, "%s%s%s%s", j ? "|" : "", schema->fields[i].values[j],
                             *field->choice_descriptions[j] ? ":" : "",
                             field->choice_descriptions[j]);
    }
    sk_buffer wanted = requote(expected);
    assert_string_equal(outline.data, wanted.data);
    sk_buffer_free(&wanted);
    sk_buffer_free(&outline);
    saker_schema_free(schema);
}

static void every_form_is_read(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{`z`: {`type`: `BOOLEAN`, `description`: `Zed`}, `a`: {`choices`: [`y`, `x`]}}",
         "z(Zed)?true|false a()=`y`|`x`"},
        {"{`a`: {`type`: `Choice`, `choices`: [`x`]}, `b`: {`type`: `selection`, `enum`: [`x`]}}",
         "a()=`x` b()=`x`"},
        {"{`a`: {`type`: `enum`, `choices`: {`x`: `Ex`, `y`: null}}}", "a()=`x`:Ex|`y`"},
        {"{`a`: {`type`: `boolean`, `choices`: {`false`: `No`, `true`: `Yes`}}}",
         "a()?true:Yes|false:No"},
        {"{`a`: {`choices`: [1, 2.50, null, true, `\\n`]}}", "a()=1|2.50|null|true|`\\n`"},
        {"\xef\xbb\xbf{ // `a`: it's so\r\n`a`: {`choices`: [`x`,],}, /* `a`: */}\r\n", "a()=`x`"},
        {"{`type`: `object`, `required`: [`a`], `additionalProperties`: false, `properties`:"
         " {`a`: {`type`: `string`, `enum`: [`x`], `title`: `A`}, `b`: {`type`: `boolean`}}}",
         "a()=`x` b()?true|false"},
        {"{`properties`: {`a`: {`oneOf`: [{`const`: `x`, `description`: `Ex`}, {`const`: null}]}}}",
         "a()=`x`:Ex|null"},
        {"{`type`: `object`, `$defs`: {`T`: {`enum`: [`x`], `description`: `Tea`}}, `properties`:"
         " {`a`: {`allOf`: [{`$ref`: `#/$defs/T`}]}, `b`: {`$ref`: `#/$defs/T`, `description`: "
         "`Bee`},"
         "  `c`: {`anyOf`: [{`type`: `boolean`}, {`type`: `null`}]}}}",
         "a(Tea)=`x` b(Bee)=`x` c()=true|false|null"},
        {"{`id`: `p`, `schema`: {`choices`: {`type`: `boolean`}}}", "choices()?true|false"},
        {"{`schema`: {`type`: `object`, `properties`: {`a`: {`const`: 1}}}}", "a()=1"},
        {"{`schema`: {`choices`: [`x`]}, `properties`: {`type`: `boolean`}, `type`: {`enum`: [1]}}",
         "schema()=`x` properties()?true|false type()=1"},
    };
    for (size_t i = 0; i < SK_COUNT(cases); i++)
        check_outline(cases[i][0], cases[i][1]);
}

static void a_preset_brings_its_text(void **state) {
    (void)state;
    saker_schema *schema;
    assert_ok(parse("{`context`: `Hi`, `schema`: {`a`: {`type`: `boolean`}}}", &schema));
    assert_string_equal(saker_schema_context(schema), "Hi");
    assert_int_equal(saker_schema_field_count(schema), 1);
    saker_schema_free(schema);
}

static void check_refusal(const char *text, saker_status status, const char *words) {
    saker_schema *schema;
    sk_buffer wanted = requote(words);
    assert_fails(parse(text, &schema), status, wanted.data);
    assert_null(schema);
    sk_buffer_free(&wanted);
}

static void bad_schemas_name_their_fault(void **state) {
    (void)state;
    static const char *const malformed[][2] = {
        {"", "the schema: the JSON is cut off"},
        {"{\n`a`: {}\n`b`: {}}", "at byte 10, on line 3"},
        {"[]", "expected a JSON object"},
        {"{}", "no fields"},
        {"{`type`: `object`}", "no fields"},
        {"{`a`: `boolean`}", "field `a`: must be an object"},
        {"{`a`: null}", "field `a`: must be an object"},
        {"{`a`: {}}", "field `a`: an enum needs `choices`"},
        {"{`a`: {`choices`: []}}", "field `a`: the choices are empty"},
        {"{`a`: {`choices`: `x`}}", "field `a`: the choices must be a list"},
        {"{`a`: {`choices`: [`x`, ``]}}", "field `a`: a choice is empty"},
        {"{`a`: {`choices`: [`x`, `y`, `x`]}}", "field `a`: duplicate choice `x`"},
        {"{`a`: {`choices`: [1, `1`]}}", "field `a`: duplicate choice `1`"},
        {"{`b`: {`enum`: [1]}, `a`: {`choices`: {`x`: ``, `x`: ``}}}",
         "`a`: `choices`: `x` is given twice"},
        {"{`a`: {`enum`: [1]}, `a`: {`enum`: [2]}}", "`a` is given twice"},
        {"{`a\\u0000b`: {`enum`: [1]}}", "holds a NUL"},
        {"{`a`: {`enum`: [`\\u0000`]}}", "field `a`: a choice holds a NUL"},
        {"{``: {`enum`: [1]}}", "name is empty"},
        {"{`a`: {`choices`: [[1]]}}", "field `a`: a choice must be"},
        {"{`a`: {`choices`: [NaN]}}", "field `a`: a choice must be"},
        {"{`a`: {`choices`: {`x`: 1}}}", "field `a`: a choice's description must be a string"},
        {"{`a`: {`enum`: [1], `description`: 1}}", "field `a`: `description` must be a string"},
        {"{`a`: {`enum`: [1], `choices`: [1]}}", "field `a`: `choices` rules out `enum`"},
        {"{`a`: {`type`: `boolean`, `choices`: [`yes`, `no`]}}", "field `a`: a boolean has no"},
        {"{`a`: {`$ref`: `other.json`}}", "field `a`: `$ref` must point into this schema"},
    };
    static const char *const unsupported[][2] = {
        {"{`a`: {`type`: `date`, `choices`: [`x`]}}", "field `a`: unknown type `date`"},
        {"{`a`: {`type`: `string`}}", "field `a`: unknown type `string`"},
        {"{`a`: {`type`: 1}}", "field `a`: unknown type 1"},
        {"{`a`: {`choises`: [`x`]}}", "field `a`: `choises` has no meaning"},
        {"{`type`: `array`, `properties`: {`a`: {`enum`: [1]}}}", "must have the type `object`"},
        {"{`type`: `object`, `if`: {}, `properties`: {`a`: {`enum`: [1]}}}", "`if` has no meaning"},
    };
    for (size_t i = 0; i < SK_COUNT(malformed); i++)
        check_refusal(malformed[i][0], SAKER_ERROR_FORMAT, malformed[i][1]);
    for (size_t i = 0; i < SK_COUNT(unsupported); i++)
        check_refusal(unsupported[i][0], SAKER_ERROR_UNSUPPORTED, unsupported[i][1]);
}

/* `item` is a format for a number. */
static void check_limit(const char *start, const char *item, int most, const char *end,
                        const char *words) {
    sk_buffer text = {0};
    sk_buffer_append_text(&text, start);
    for (int i = 0; i < most; i++)
        sk_buffer_printf(&text, item, i);
    size_t size = text.size;
    sk_buffer_append_text(&text, end);
    saker_schema *schema;
    assert_ok(parse(text.data, &schema));
    saker_schema_free(schema);
    sk_buffer_truncate(&text, size);
    sk_buffer_printf(&text, item, most);
    sk_buffer_append_text(&text, end);
    check_refusal(text.data, SAKER_ERROR_LIMIT, words);
    sk_buffer_free(&text);
}

static void limits_hold_exactly(void **state) {
    (void)state;
    check_limit("{", "`%d`: {`enum`: [1]},", SAKER_MAX_FIELDS, "}", "4096 fields");
    check_limit("{`a`: {`enum`: [", "`%d`,", SAKER_MAX_CHOICES, "]}}", "65536 choices");
    check_limit("{`a`: {`enum`: [`", "x", SAKER_MAX_NAME_BYTES, "`]}}", "1024 bytes");
    check_refusal("{`a`: {`$ref`: `#/a`}}", SAKER_ERROR_LIMIT, "16 levels");
}

static void check_report(const saker_schema *schema, const char *written, const char *expected) {
    sk_buffer text = requote(written), wanted = requote(expected);
    sk_naive_reply reply = {{text.data, text.size}, .tokens = 3, .steps = 2, .seconds = 0.25};
    char *json;
    size_t length;
    assert_ok(sk_naive_report(schema, &reply, &json, &length, &test_error));
    if (!strstr(json, wanted.data))
        fail_msg("%s lacks %s", json, wanted.data);
    json_object *report;
    assert_ok(sk_json_parse((sk_bytes){json, length}, "the report", &report, &test_error));
    assert_string_equal(json_object_get_string(sk_json_get(report, "raw_text")), text.data);
    assert_null(strchr(json, '\n'));
    json_object_put(report);
    saker_free(json);
    sk_buffer_free(&text);
    sk_buffer_free(&wanted);
}

static void naive_replies_are_checked(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{}", "`elapsed_ms`:250,`tokens_per_second`:12,`total_tokens`:3,"},
        {"{\n`a`: true, `b`: `x y`, `more`: [1]}",
         "`is_valid_json`:true,`parse_error`:null,`parsed_json`:{`a`:true,`b`:`x y`,`more`:[1]},"
         "`missing_keys`:[],`invalid_enums`:[],`schema_match`:true"},
        {"{`a`: false, `b`: 2}", "`schema_match`:true"},
        {"{`a`: false, `b`: `2`}", "`schema_match`:true"},
        {"{`b`: 2}", "`missing_keys`:[`a`],`invalid_enums`:[],`schema_match`:false"},
        {"{`a`: `true`, `b`: null}", "`invalid_enums`:[`a=true`,`b=null`],`schema_match`:false"},
        {"{`a`: true, `b`: `x\\``}", "`invalid_enums`:[`b=x\\``]"},
        {"{`a`: true, `b`: 2,}",
         "`parsed_json`:null,`parse_error`:`the reply: not valid JSON at byte 19"},
        {"{`a`: tr",
         "cut off at byte 8`,`missing_keys`:[],`invalid_enums`:[],`schema_match`:false"},
    };
    saker_schema *schema;
    assert_ok(parse("{`a`: {`type`: `boolean`}, `b`: {`choices`: [`x y`, 2]}}", &schema));
    for (size_t i = 0; i < SK_COUNT(cases); i++)
        check_report(schema, cases[i][0], cases[i][1]);
    saker_schema_free(schema);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_is_read),           cmocka_unit_test(a_preset_brings_its_text),
        cmocka_unit_test(bad_schemas_name_their_fault), cmocka_unit_test(limits_hold_exactly),
        cmocka_unit_test(naive_replies_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
