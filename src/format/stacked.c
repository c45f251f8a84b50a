/* Tensors that hold all of a layer's experts. Each expert's part is one run of bytes in all of
 * them, so splitting one only adds names. */
#include <stdio.h>
#include <string.h>

#include "format/reader.h"

enum { MAX_STACKED_EXPERTS = 1 << 16 };

typedef struct stack_kind {
    const char *name;
    const char *matrices[2]; /* a second one has the later half of each expert's rows */
} stack_kind;

static const stack_kind kinds[] = {
    {".experts.gate_up_proj", {"gate_proj", "up_proj"}},
    {".experts.down_proj", {"down_proj"}},
    {".switch_mlp.gate_proj", {"gate_proj"}},
    {".switch_mlp.up_proj", {"up_proj"}},
    {".switch_mlp.down_proj", {"down_proj"}},
    {0},
};

/* What follows a stack's name is a part (".scales"), or what follows "weight" in the name of one
 * ("_scale_inv", or nothing). */
static saker_status split(sk_checkpoint *checkpoint, sk_tensor stack, const stack_kind *kind,
                          saker_error *error) {
    const char *found = strstr(stack.name, kind->name), *ending = found + strlen(kind->name);
    size_t matrices = kind->matrices[1] ? 2 : 1, count = stack.shape[0];
    if (!stack.size || count > MAX_STACKED_EXPERTS || stack.shape[1] % matrices)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "%s: %.200s must hold from 1 to %d experts of %s, not [%zu, %zu, %zu]",
                       stack.path, stack.name, MAX_STACKED_EXPERTS,
                       matrices == 2 ? "two equal matrices" : "one matrix", count, stack.shape[1],
                       stack.shape[2]);
    char name[512];
    sk_tensor part = stack;
    part.name = name;
    part.rank = 2;
    part.shape[0] = stack.shape[1] / matrices;
    part.shape[1] = stack.shape[2];
    part.shape[2] = 0;
    part.size = stack.size / count / matrices;
    for (size_t i = 0; i < count * matrices; i++) {
        snprintf(name, sizeof name, "%.*s.experts.%zu.%s%s%s", (int)(found - stack.name),
                 stack.name, i / matrices, kind->matrices[i % matrices],
                 *ending == '.' ? "" : ".weight", ending);
        part.data = (const char *)stack.data + i * part.size;
        SK_TRY(sk_reader_add_tensor(checkpoint, &part, error));
    }
    return SAKER_OK;
}

saker_status sk_reader_split_experts(sk_checkpoint *checkpoint, saker_error *error) {
    for (size_t i = checkpoint->tensor_count; i--;) {
        sk_tensor tensor = checkpoint->tensors[i];
        for (const stack_kind *kind = kinds; tensor.rank == 3 && kind->name; kind++)
            if (strstr(tensor.name, kind->name)) {
                checkpoint->tensors[i] = checkpoint->tensors[--checkpoint->tensor_count];
                SK_TRY(split(checkpoint, tensor, kind, error));
                break;
            }
    }
    return SAKER_OK;
}
