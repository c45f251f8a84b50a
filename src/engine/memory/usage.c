#include "engine/memory/usage.h"

#include <inttypes.h>

#include "base/folder.h"
#include "base/hash.h"
#include "format/cache.h"
#include "state/state_file.h"

/* Quantizing leaves routers as they are, so one file serves a model wherever it lies and whatever
 * its bits. */
static uint64_t find_key(const saker_model *model, size_t count) {
    const sk_weight *router = model->network.weights;
    while (router->role != SK_ROLE_ROUTER)
        router = router->next;
    return sk_checksum(count, router->tensor->data, router->tensor->size);
}

void sk_usage_open(sk_usage_file *file, const saker_model *model, float *usage, size_t count) {
    file->key = find_key(model, count);
    if (sk_cache_folder(&file->path, NULL) != SAKER_OK ||
        sk_file_make_folders(file->path.data, NULL) != SAKER_OK)
        return;
    sk_buffer_printf(&file->path, "/%016" PRIx64 ".usage", file->key);
    if (file->path.failed)
        return;
    sk_state_file kept;
    saker_status status =
        sk_state_file_read(file->path.data, SK_STATE_USAGE, file->key, &kept, NULL);
    if (status == SAKER_OK && kept.payload.size == count * sizeof *usage)
        for (size_t i = 0; i < count; i++) {
            float stored = ((const float *)kept.payload.data)[i];
            usage[i] = stored >= 0 && stored < 1e9f ? stored : 0;
        }
    sk_file_unmap(&kept.mapping);
    if (status != SAKER_ERROR_UNSUPPORTED) /* a later release's is left alone */
        file->usage = (sk_bytes){(const char *)usage, count * sizeof *usage};
}

void sk_usage_close(sk_usage_file *file) {
    uint64_t checksum;
    if (file->usage.size)
        sk_state_file_write(file->path.data, SK_STATE_USAGE, file->key, file->usage, &checksum,
                            NULL);
    sk_buffer_free(&file->path);
}
