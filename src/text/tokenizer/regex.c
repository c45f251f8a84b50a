#include "text/tokenizer/regex.h"

#include "base/number.h"
#include "base/utf8.h"

/* A match may take this many steps and bytes of stack, and this many more for each byte of text. */
enum { BASE_ALLOWANCE = 1 << 20, ALLOWANCE_PER_BYTE = 256 };

static saker_status compile(sk_bytes pattern, uint32_t options, sk_regex *regex,
                            saker_error *error) {
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    if (!context)
        return sk_fail_memory(error);
    pcre2_set_newline(context, PCRE2_NEWLINE_LF);
    int code;
    size_t offset;
    regex->code = pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size, options | PCRE2_UTF, &code,
                                &offset, context);
    pcre2_compile_context_free(context);
    if (!regex->code) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(code, reason, sizeof reason);
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED, "the pattern is not supported: %s",
                       (const char *)reason);
    }
    /* Where the system forbids generated code, the interpreter finds the same matches. */
    regex->has_machine_code = pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE) == 0;
    return SAKER_OK;
}

saker_status sk_regex_compile(sk_bytes pattern, bool verbatim, sk_regex *regex,
                              saker_error *error) {
    if (verbatim)
        return compile(pattern, PCRE2_LITERAL, regex, error);
    sk_buffer translated = {0};
    saker_status status = sk_regex_translate(pattern, &translated, error);
    if (status == SAKER_OK)
        status = compile((sk_bytes){translated.data, translated.size},
                         PCRE2_MULTILINE | PCRE2_NO_AUTO_CAPTURE, regex, error);
    sk_buffer_free(&translated);
    return status;
}

void sk_regex_free(sk_regex *regex) {
    pcre2_code_free(regex->code);
    *regex = (sk_regex){0};
}

void sk_matcher_free(sk_matcher *matcher) {
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->context);
    pcre2_jit_stack_free(matcher->stack);
    *matcher = (sk_matcher){0};
}

static bool grow_stack(sk_matcher *matcher, size_t size) {
    pcre2_jit_stack_free(matcher->stack);
    matcher->stack = pcre2_jit_stack_create(BASE_ALLOWANCE, size, NULL);
    matcher->stack_size = matcher->stack ? size : 0;
    pcre2_jit_stack_assign(matcher->context, NULL, matcher->stack);
    return matcher->stack != NULL;
}

/* Returns what pcre2_match does. */
static int search(const sk_regex *regex, sk_matcher *matcher, sk_bytes text, size_t from) {
    if (!matcher->data)
        matcher->data = pcre2_match_data_create(1, NULL);
    if (!matcher->context)
        matcher->context = pcre2_match_context_create(NULL);
    if (!matcher->data || !matcher->context)
        return PCRE2_ERROR_NOMEMORY;
    size_t allowance = BASE_ALLOWANCE + ALLOWANCE_PER_BYTE * text.size;
    pcre2_set_match_limit(matcher->context, (uint32_t)SK_MIN(allowance, UINT32_MAX));
    for (;;) {
        int result = (regex->has_machine_code ? pcre2_jit_match : pcre2_match)(
            regex->code, (PCRE2_SPTR)text.data, text.size, from, PCRE2_NO_UTF_CHECK, matcher->data,
            matcher->context);
        if (result != PCRE2_ERROR_JIT_STACKLIMIT || matcher->stack_size >= allowance)
            return result;
        if (!grow_stack(matcher, SK_MAX(4 * matcher->stack_size, BASE_ALLOWANCE)))
            return PCRE2_ERROR_NOMEMORY;
    }
}

saker_status sk_regex_next(const sk_regex *regex, sk_matcher *matcher, sk_bytes text,
                           sk_match *match, saker_error *error) {
    for (size_t from = match->end;; from += sk_utf8_width(text.data[from])) {
        int result = search(regex, matcher, text, from);
        if (result == PCRE2_ERROR_NOMATCH)
            break;
        if (result == PCRE2_ERROR_NOMEMORY)
            return sk_fail_memory(error);
        if (result < 0)
            return sk_fail(error, SAKER_ERROR_LIMIT,
                           "a pattern of the tokenizer backtracks too much on this text");
        const size_t *offsets = pcre2_get_ovector_pointer(matcher->data);
        /* An empty match right after another match does not count. */
        if (!match->found || offsets[1] > match->end) {
            *match = (sk_match){offsets[0], offsets[1], true};
            return SAKER_OK;
        }
        if (from == text.size)
            break;
    }
    *match = (sk_match){text.size, text.size, false};
    return SAKER_OK;
}
