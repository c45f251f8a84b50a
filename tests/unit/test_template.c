/* The template interpreter's errors, limits and threads. What it renders is compared with Jinja2
 * in tests/e2e/test_templates.py. */
#include "support.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "text/template/template.h"

static char rendered_text[256];

static saker_status render_with(const sk_template *compiled, char *text, saker_error *error) {
    json_object *variables = json_tokener_parse("{\"word\": \"ab\"}");
    sk_rendered out = {0};
    saker_status status = sk_template_render(compiled, variables, &out, error);
    snprintf(text, sizeof rendered_text, "%s", status == SAKER_OK ? out.text.data : "");
    sk_buffer_free(&out.text);
    sk_buffer_free(&out.literal);
    json_object_put(variables);
    return status;
}

static saker_status render(const char *source) {
    sk_template *compiled;
    SK_TRY(sk_template_compile((sk_bytes){source, strlen(source)}, &compiled, &test_error));
    saker_status status = render_with(compiled, rendered_text, &test_error);
    sk_template_free(compiled);
    return status;
}

static void errors_name_the_construct_and_its_line(void **state) {
    (void)state;
    assert_fails(render("\r\n{#\n#}{% include 'a' %}"), SAKER_ERROR_UNSUPPORTED,
                 "line 3: unknown tag 'include'");
    assert_fails(render("{{ 'a\nb'\n| urlize }}"), SAKER_ERROR_UNSUPPORTED,
                 "line 3: unknown filter 'urlize'");
    assert_fails(render("\n{{ 1 is prime }}"), SAKER_ERROR_UNSUPPORTED,
                 "line 2: unknown test 'prime'");
    assert_fails(render("{{ word.encode() }}"), SAKER_ERROR_FORMAT, "'encode' is undefined");
    assert_fails(render("{{ [].append(1) }}"), SAKER_ERROR_FORMAT, "'append' is not allowed");
    assert_fails(render("{% if 1 %}\n{% endfor %}"), SAKER_ERROR_FORMAT,
                 "line 2: expected 'endif', not 'endfor'");
    assert_fails(render("{{ raise_exception('no ' + word) }}"), SAKER_ERROR_ARGUMENT, "no ab");
    assert_fails(render("a\xff"), SAKER_ERROR_FORMAT, "UTF-8");
}

static void windows_files_read_like_others(void **state) {
    (void)state;
    assert_ok(render("\xef\xbb\xbf{% if word %}\r\n{{ 'a\r\n' }}b\r\n{% endif %}\r\n"));
    assert_string_equal(rendered_text, "a\nb\n");
}

static void work_and_memory_are_limited(void **state) {
    (void)state;
    static const char *const endless[] = {
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{{ word * 9223372036854775807 }}",
        "{{ word.center(9223372036854775807) }}",
        "{% set n = namespace(a=1, b=1) %}{% for i in range(99) %}{% set n.a = [n.a, n.a] %}"
        "{% set n.b = [n.b, n.b] %}{% endfor %}{{ n.a == n.b }}",
        "{% set n = namespace(a='a') %}{% for i in range(99) %}{% set n.a = n.a ~ n.a %}"
        "{% endfor %}",
    };
    for (size_t i = 0; i < SK_COUNT(endless); i++)
        assert_fails(render(endless[i]), SAKER_ERROR_LIMIT, "steps");
    assert_fails(render("{{ range(100001) }}"), SAKER_ERROR_LIMIT, "100000");
    assert_fails(render("{{ 2 ** 63 }}"), SAKER_ERROR_LIMIT, "64 bits");
}

/* Copying at each pass would take far more steps than the limit allows. */
static void accumulating_takes_linear_work(void **state) {
    (void)state;
    assert_ok(render("{% set n = namespace(a='', b='', c=[]) %}{% for i in range(50000) %}"
                     "{% set n.a = n.a + word + '\xc3\xa9' %}{% set n.b = word ~ n.b %}"
                     "{% set n.c = n.c + [n.a[-1]] %}{% endfor %}"
                     "{{ n.a | length, n.b | length, n.c | length }}"));
    assert_string_equal(rendered_text, "(150000, 100000, 50000)");
}

typedef struct deep_job {
    const char *source;
    saker_status status;
} deep_job;

static void *render_deep(void *context) {
    deep_job *job = context;
    job->status = render(job->source);
    return NULL;
}

static void assert_too_deep(const char *source) {
#ifdef __SANITIZE_ADDRESS__
    enum { STACK_SIZE = 4 << 20 };
#else
    enum { STACK_SIZE = 512 << 10 }; /* what a thread has on macOS */
#endif
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_t thread;
    deep_job job = {source, SAKER_OK};
    assert_int_equal(pthread_create(&thread, &attributes, render_deep, &job), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    assert_fails(job.status, SAKER_ERROR_LIMIT, "nesting");
}

static void nesting_never_overflows_a_small_stack(void **state) {
    (void)state;
    /* The second and the fourth piece are repeated. */
    static const char *const shapes[][5] = {
        {"{{ ", "(", "1", ")", " }}"},
        {"{{ ", "[", "1", "]", " }}"},
        {"{{ ", "-", "1", "", " }}"},
        {"{{ ", "not ", "1", "", " }}"},
        {"{{ ", "1 if 1 else ", "1", "", " }}"},
        {"{{ ", "", "1", " + 1", " }}"},
        {"{{ ", "", "1", " | abs", " }}"},
        {"{{ ", "", "word", ".strip()", " }}"},
        {"{% set ", "(", "a", ")", " = 1 %}"},
        {"", "{% if 1 %}", "", "{% endif %}", ""},
        {"", "{% macro a() %}", "", "{% endmacro %}", ""},
    };
    for (size_t i = 0; i < SK_COUNT(shapes); i++) {
        sk_buffer source = {0};
        for (size_t piece = 0; piece < SK_COUNT(shapes[i]); piece++)
            for (int count = piece % 2 ? 10000 : 1; count; count--)
                sk_buffer_append_text(&source, shapes[i][piece]);
        assert_too_deep(source.data);
        sk_buffer_free(&source);
    }
    assert_too_deep("{% macro a() %}{{ a() }}{% endmacro %}{{ a() }}");
    assert_too_deep("{% macro a() %}{% call a() %}{{ caller }}{% endcall %}{{ caller }}"
                    "{% endmacro %}{{ a() }}");
    assert_too_deep("{% for a in word recursive %}{{ loop(word) }}{% endfor %}");
    assert_too_deep("{% set n = namespace() %}{% set n.a = n %}{{ n }}");
    assert_too_deep("{{ word | map(*(['map'] * 9999)) }}");
}

static void *render_often(void *compiled) {
    char text[sizeof rendered_text];
    for (int i = 0; i < 200; i++)
        if (render_with(compiled, text, NULL) != SAKER_OK || strcmp(text, "<ab0><ab1><ab2>") != 0)
            return NULL;
    return compiled;
}

static void threads_share_a_template(void **state) {
    (void)state;
    const char *source = "{% set n = namespace(a='') %}{% for i in range(3) %}"
                         "{% set n.a = n.a + '<' + word ~ i ~ '>' %}{% endfor %}{{ n.a }}";
    sk_template *compiled;
    assert_ok(sk_template_compile((sk_bytes){source, strlen(source)}, &compiled, &test_error));
    pthread_t threads[4];
    for (size_t i = 0; i < SK_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, render_often, compiled), 0);
    for (size_t i = 0; i < SK_COUNT(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_ptr_equal(result, compiled);
    }
    sk_template_free(compiled);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_name_the_construct_and_its_line),
        cmocka_unit_test(windows_files_read_like_others),
        cmocka_unit_test(work_and_memory_are_limited),
        cmocka_unit_test(accumulating_takes_linear_work),
        cmocka_unit_test(nesting_never_overflows_a_small_stack),
        cmocka_unit_test(threads_share_a_template),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
