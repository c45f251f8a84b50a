/* A GGUF file, or the several that a model is split over, as a checkpoint. */
#include <inttypes.h>
#include <stdio.h>

#include "base/affix.h"
#include "base/hash.h"
#include "base/number.h"
#include "format/gguf/attachments.h"
#include "format/gguf/names.h"
#include "format/gguf/types.h"

#define SPLIT_ENDING "-%05d-of-%05d.gguf"

enum { MAX_RANK = 4, MAX_SPLITS = 65535, DEFAULT_ALIGNMENT = 32 };

/* One file's list of tensors. */
typedef struct directory {
    sk_checkpoint *checkpoint;
    const sk_gguf_naming *naming;
    const char *path;
    sk_gguf_cursor cursor;
    sk_bytes data; /* what follows the list and its padding */
    size_t used;   /* of the data, by the tensors so far */
    saker_error *error;
} directory;

static saker_status describe_tensor(directory *self, sk_tensor *tensor) {
    tensor->rank = (int)sk_gguf_take_number(&self->cursor, 4);
    for (int axis = tensor->rank - 1; axis >= 0; axis--) /* the file has the columns first */
        tensor->shape[axis] = sk_gguf_take_number(&self->cursor, 8);
    uint64_t type = sk_gguf_take_number(&self->cursor, 4);
    uint64_t offset = sk_gguf_take_number(&self->cursor, 8);
    SK_TRY(sk_gguf_set_type(tensor, type, self->error));
    if (!tensor->type_name)
        return sk_fail(self->error, SAKER_ERROR_UNSUPPORTED, "unknown type number %" PRIu64, type);
    if (offset < self->used)
        return sk_fail(self->error, SAKER_ERROR_FORMAT, "it starts before the one before it ends");
    if (offset > self->data.size || tensor->size > self->data.size - offset)
        return sk_fail(self->error, SAKER_ERROR_FORMAT,
                       "it ends past the end of the file, which is cut off");
    tensor->data = self->data.data + offset;
    self->used = offset + tensor->size;
    return SAKER_OK;
}

static saker_status read_tensor(directory *self) {
    char name[SK_GGUF_MAX_NAME_SIZE + 1] = "";
    sk_bytes stored = sk_gguf_take_string(&self->cursor);
    memcpy(name, stored.data, stored.size);
    sk_tensor tensor = {.name = name, .path = self->path};
    SK_TRY(sk_error_context(describe_tensor(self, &tensor), self->error, "tensor %s", name));
    return sk_gguf_add_tensor(self->checkpoint, self->naming, &tensor, self->error);
}

/* Checks the names' sizes and the ranks, and moves past the list. */
static saker_status skip_list(sk_gguf_cursor *cursor, uint64_t count, saker_error *error) {
    for (uint64_t i = 0; i < count; i++) {
        size_t name_size = sk_gguf_take_string(cursor).size;
        uint64_t rank = sk_gguf_take_number(cursor, 4);
        for (uint64_t axis = 0; axis < SK_MIN(rank, MAX_RANK); axis++)
            sk_gguf_take_number(cursor, 8);
        sk_gguf_take_number(cursor, 4);
        sk_gguf_take_number(cursor, 8);
        if (cursor->overran)
            return sk_fail(error, SAKER_ERROR_FORMAT, "its list of tensors is cut off or damaged");
        if (name_size > SK_GGUF_MAX_NAME_SIZE || rank < 1 || rank > MAX_RANK)
            return sk_fail(error, SAKER_ERROR_FORMAT,
                           "tensor %" PRIu64 " must have 1 to %d axes, and a name of at most %d "
                           "bytes",
                           i, MAX_RANK, SK_GGUF_MAX_NAME_SIZE);
    }
    return SAKER_OK;
}

static saker_status read_tensors(sk_checkpoint *checkpoint, const sk_gguf_naming *naming,
                                 const char *path, const sk_mapping *file,
                                 const sk_gguf_header *header, saker_error *error) {
    int64_t alignment = DEFAULT_ALIGNMENT;
    SK_TRY(sk_json_int(header->values, "general.alignment", 1, INT32_MAX, &alignment, error));
    sk_bytes list = {file->data + header->bytes.size, file->size - header->bytes.size};
    sk_gguf_cursor after = {list, false};
    SK_TRY(skip_list(&after, header->tensor_count, error));
    size_t end = file->size - after.rest.size;
    size_t start = SK_MIN(SK_ROUND_UP(end, (size_t)alignment), file->size);
    checkpoint->weights_identity = sk_hash(checkpoint->weights_identity ^ file->identity, list.data,
                                           list.size - after.rest.size);
    directory self = {
        checkpoint,    naming, path, {list, false}, {file->data + start, file->size - start},
        .error = error};
    for (uint64_t i = 0; i < header->tensor_count; i++)
        SK_TRY(read_tensor(&self));
    return SAKER_OK;
}

/* `number` counts from 0. */
static saker_status read_place(const sk_gguf_header *header, int *number, int *count,
                               saker_error *error) {
    int64_t stated_number = 0, stated_count = 1;
    SK_TRY(sk_json_int(header->values, "split.no", 0, MAX_SPLITS, &stated_number, error));
    SK_TRY(sk_json_int(header->values, "split.count", 0, MAX_SPLITS, &stated_count, error));
    *number = (int)stated_number;
    *count = (int)SK_MAX(stated_count, 1); /* a merged file says 0 */
    return SAKER_OK;
}

static saker_status check_place(const sk_gguf_header *header, int number, int count,
                                saker_error *error) {
    int stated_number, stated_count;
    SK_TRY(read_place(header, &stated_number, &stated_count, error));
    if (stated_number != number || stated_count != count)
        return sk_fail(error, SAKER_ERROR_FORMAT, "it holds part %d of %d, not part %d of %d",
                       stated_number + 1, stated_count, number + 1, count);
    return SAKER_OK;
}

static saker_status read_later_part(sk_checkpoint *checkpoint, const sk_gguf_naming *naming,
                                    int number, int count, saker_error *error) {
    char ending[48];
    size_t ending_size = (size_t)snprintf(ending, sizeof ending, SPLIT_ENDING, 1, count);
    size_t size = strlen(checkpoint->path);
    if (!sk_ends_with(checkpoint->path, ending))
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "%s is the first of %d parts, so its name must end with %s",
                       checkpoint->path, count, ending);
    char *path = sk_arena_copy(&checkpoint->arena, checkpoint->path, size);
    if (!path)
        return sk_fail_memory(error);
    snprintf(ending, sizeof ending, SPLIT_ENDING, number + 1, count);
    memcpy(path + size - ending_size, ending, ending_size);

    sk_mapping file;
    SK_TRY(sk_reader_map(checkpoint, path, &file, error));
    sk_gguf_header header = {0};
    saker_status status = sk_gguf_read_header((sk_bytes){file.data, file.size}, &header, error);
    if (status == SAKER_OK)
        status = check_place(&header, number, count, error);
    if (status == SAKER_OK)
        status = read_tensors(checkpoint, naming, path, &file, &header, error);
    json_object_put(header.values);
    return sk_error_context(status, error, "%s", path);
}

/* What the first part says of the whole. */
typedef struct first_part {
    sk_gguf_header header;
    sk_gguf_naming naming;
    int count;
} first_part;

static saker_status read_first_part(sk_checkpoint *checkpoint, const sk_mapping *file,
                                    sk_checkpoint_parts parts, first_part *first,
                                    saker_error *error) {
    sk_gguf_header *header = &first->header;
    int number;
    SK_TRY(sk_gguf_read_header((sk_bytes){file->data, file->size}, header, error));
    SK_TRY(read_place(header, &number, &first->count, error));
    if (number > 0)
        return sk_fail(error, SAKER_ERROR_FORMAT, "it is part %d of %d; name the first part",
                       number + 1, first->count);
    SK_TRY(sk_gguf_attach_text(checkpoint, header, file->identity, error));
    if (parts == SK_ATTACHMENTS_ONLY)
        return SAKER_OK;
    SK_TRY(sk_gguf_read_naming(header, &first->naming, error));
    return read_tensors(checkpoint, &first->naming, checkpoint->path, file, header, error);
}

static saker_status read_parts(sk_checkpoint *checkpoint, const sk_mapping *file,
                               sk_checkpoint_parts parts, first_part *first, saker_error *error) {
    const char *path = checkpoint->path;
    SK_TRY(sk_error_context(read_first_part(checkpoint, file, parts, first, error), error, "%s",
                            path));
    if (parts == SK_ATTACHMENTS_ONLY)
        return SAKER_OK;
    for (int number = 1; number < first->count; number++)
        SK_TRY(read_later_part(checkpoint, &first->naming, number, first->count, error));
    SK_TRY(sk_reader_sort_tensors(checkpoint, error));
    SK_TRY(
        sk_error_context(sk_gguf_attach_config(checkpoint, &first->header, &first->naming, error),
                         error, "%s", path));
    return sk_reader_parse_config(checkpoint, error);
}

saker_status sk_read_gguf(sk_checkpoint *checkpoint, const sk_mapping *file,
                          sk_checkpoint_parts parts, saker_error *error) {
    first_part first = {0};
    saker_status status = read_parts(checkpoint, file, parts, &first, error);
    json_object_put(first.header.values);
    return status;
}
