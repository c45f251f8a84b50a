/* Immutable UTF-8 strings that know which of their bytes came from the template's variables. */
#ifndef SK_TEXT_TEMPLATE_STRING_H
#define SK_TEXT_TEMPLATE_STRING_H

#include "text/template/run.h"

#define SK_NOT_FOUND SIZE_MAX

typedef struct sk_string {
    const char *data;    /* [size], valid UTF-8, with no NUL after it */
    const bool *literal; /* [size] */
    size_t size;
    size_t length;                 /* in code points */
    struct sk_string_store *store; /* NULL, or where the string may grow: see sk_string_join */
} sk_string;

const sk_string *sk_string_new(sk_run *run, sk_bytes bytes, bool literal);
const sk_string *sk_string_of(sk_run *run, const char *text); /* not literal */

/* The bytes from `begin` to `end`, without a copy. */
const sk_string *sk_string_part(sk_run *run, const sk_string *string, size_t begin, size_t end);

/* Growing one string piece by piece, at either end, takes linear time and memory. */
const sk_string *sk_string_join(sk_run *run, const sk_string *left, const sk_string *right);

bool sk_string_is(const sk_string *string, const char *text);
bool sk_string_equal(sk_run *run, const sk_string *left, const sk_string *right);

/* The byte offset of the first or last `needle` between two offsets, or SK_NOT_FOUND. */
size_t sk_string_find(sk_run *run, const sk_string *string, const sk_string *needle, size_t begin,
                      size_t end);
size_t sk_string_find_last(sk_run *run, const sk_string *string, const sk_string *needle,
                           size_t begin, size_t end);

/* The byte offset of the code point `index`, which is at most the length. */
size_t sk_string_offset(sk_run *run, const sk_string *string, size_t index);

/* Each reads one code point and moves `*offset` over it. */
int32_t sk_string_next(const sk_string *string, size_t *offset);
int32_t sk_string_previous(const sk_string *string, size_t *offset);

/* Each returns where a run of white space, as Python defines it, ends. */
size_t sk_string_skip_space(const sk_string *string, size_t begin, size_t end);
size_t sk_string_skip_space_back(const sk_string *string, size_t begin, size_t end);
bool sk_is_space(int32_t character);

/* A string being made. Starts as {.run = run}. */
typedef struct sk_writer {
    sk_run *run;
    char *data;    /* [capacity] */
    bool *literal; /* [capacity] */
    size_t size, capacity;
} sk_writer;

void sk_writer_add(sk_writer *writer, const sk_string *string);
void sk_writer_add_part(sk_writer *writer, const sk_string *string, size_t begin, size_t end);
void sk_writer_add_repeated(sk_writer *writer, const sk_string *string, int64_t count);
void sk_writer_add_bytes(sk_writer *writer, sk_bytes bytes, bool literal);
void sk_writer_add_text(sk_writer *writer, const char *text); /* not literal */
void sk_writer_add_character(sk_writer *writer, int32_t character, bool literal);
const sk_string *sk_writer_finish(const sk_writer *writer);

#endif
