/* What every unit test includes. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "saker/saker.h"

#define HYBRID_FIXTURE FIXTURES "/qwen3_5"

/* One with latent attention, indexers and experts. */
#define LATENT_FIXTURE FIXTURES "/glm_moe_dsa"

/* Pass `&test_error` to calls inside the two macros below. */
extern saker_error test_error;

#define assert_ok(call) check_status(call, SAKER_OK, "", __FILE__, __LINE__)
#define assert_fails(call, status, words) check_status(call, status, words, __FILE__, __LINE__)

void check_status(saker_status actual, saker_status expected, const char *words, const char *file,
                  int line);

/* For a program in which only the tests with "thread" in their names start one. */
static inline void spare_thread_sanitizer_the_rest(void) {
#ifdef __SANITIZE_THREAD__
    cmocka_set_test_filter("*thread*");
#endif
}

#endif
