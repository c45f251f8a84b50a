/* The compiler's limits and errors. */
#include "decode/grammar/schema/compiler.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MAX_PATH_SIZE = 400 };

void *sk_compiler_alloc(sk_compiler *compiler, size_t count, size_t size) {
    if (!sk_builder_spend(compiler->builder, count * size / 8))
        return NULL;
    void *memory = sk_arena_alloc(&compiler->arena, count, size);
    sk_builder_allocated(compiler->builder, memory != NULL);
    return memory;
}

bool sk_descend(sk_compiler *compiler) {
    if (compiler->depth == SK_MAX_SCHEMA_DEPTH) {
        sk_builder_fail(compiler->builder, SAKER_ERROR_LIMIT,
                        "a schema is limited to %d levels, counting references",
                        SK_MAX_SCHEMA_DEPTH);
        compiler->is_too_deep = true;
    }
    if (!sk_builder_spend(compiler->builder, 8))
        return false;
    compiler->depth++;
    return true;
}

/* A long path loses its start. */
static const char *keep_path(sk_compiler *compiler, const sk_buffer *path) {
    const char *tail = path->data + (path->size > MAX_PATH_SIZE ? path->size - MAX_PATH_SIZE : 0);
    while ((*tail & 0xc0) == 0x80)
        tail++;
    size_t size = strlen(tail) + sizeof "...";
    char *kept = sk_compiler_alloc(compiler, size, 1);
    if (kept)
        snprintf(kept, size, "%s%s", tail > path->data ? "..." : "", tail);
    return kept;
}

const char *sk_path_below(sk_compiler *compiler, const char *path, const char *segment) {
    sk_buffer joined = {0};
    sk_buffer_printf(&joined, "%s/", path);
    for (const char *next = segment; *next; next++) {
        if (*next == '~' || *next == '/')
            sk_buffer_append_text(&joined, *next == '~' ? "~0" : "~1");
        else
            sk_buffer_append(&joined, next, 1);
    }
    const char *kept = sk_builder_allocated(compiler->builder, !joined.failed)
                           ? keep_path(compiler, &joined)
                           : NULL;
    sk_buffer_free(&joined);
    return kept ? kept : "";
}

void sk_refuse(sk_compiler *compiler, const sk_schema *schema, const char *keyword,
               saker_status status, const char *format, ...) {
    if (compiler->source->lenient || sk_builder_failed(compiler->builder))
        return;
    char problem[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    const char *path = keyword ? sk_path_below(compiler, schema->path, keyword) : schema->path;
    sk_builder_fail(compiler->builder, status, "%s%s: %s",
                    compiler->source->path ? compiler->source->path : "", path, problem);
    compiler->failure_has_path = true;
}

bool sk_worked(sk_compiler *compiler, const sk_schema *schema, sk_keyword keyword) {
    sk_builder *builder = compiler->builder;
    if (!sk_builder_failed(builder))
        return true;
    bool is_fatal = builder->error.status == SAKER_ERROR_MEMORY || compiler->is_too_deep ||
                    builder->steps > SK_MAX_BUILD_STEPS || sk_next_rule(builder) == SK_MAX_RULES;
    if (is_fatal || compiler->failure_has_path)
        return false;
    saker_error cause = builder->error;
    builder->error.status = SAKER_OK;
    sk_refuse(compiler, schema, sk_keyword_name(keyword), cause.status, "%s", cause.message);
    return false;
}
