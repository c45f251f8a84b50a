/* The profile file: a header, the profile and a checksum. docs/profiles.md describes it. One set of
 * functions walks the layout both to write and to read it, so the two cannot disagree. */
#include <math.h>
#include <string.h>

#include "base/file_writer.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/utf8.h"
#include "engine/fit/profile.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "profiles are little-endian");

#define MAGIC "\x89SKPRO\r\n"
#define MAX_FILE_BYTES ((size_t)2 << 30)
enum { VERSION = 1, MAX_DIMENSION = 1 << 20 };

/* Every version keeps this header and the checksum, which tells a later version from damage. */
typedef struct header {
    char magic[8];
    uint64_t version;
} header;

typedef struct walk {
    sk_buffer *out; /* NULL when reading */
    sk_bytes in;    /* what is left to read */
    sk_arena *arena;
    saker_status status; /* after a failure, the rest of a walk does nothing */
} walk;

static void require(walk *self, bool condition) {
    if (!condition && self->status == SAKER_OK)
        self->status = SAKER_ERROR_FORMAT;
}

static void walk_bytes(walk *self, void *data, size_t size) {
    require(self, self->out || size <= self->in.size);
    if (self->status != SAKER_OK)
        return;
    if (self->out) {
        sk_buffer_append(self->out, data, size);
        return;
    }
    memcpy(data, self->in.data, size);
    self->in = (sk_bytes){self->in.data + size, self->in.size - size};
}

static size_t walk_count(walk *self, size_t count, size_t least, size_t most) {
    uint32_t stored = (uint32_t)count;
    walk_bytes(self, &stored, sizeof stored);
    require(self, stored >= least && stored <= most);
    return self->status == SAKER_OK ? stored : 0;
}

/* When reading, makes an array for `count` items, each of which takes at least a byte there. */
static void *provide(walk *self, void *items, size_t count, size_t item_size) {
    require(self, self->out || count <= self->in.size);
    if (self->out || self->status != SAKER_OK)
        return items;
    items = sk_arena_alloc(self->arena, count + 1, item_size);
    if (!items)
        self->status = SAKER_ERROR_MEMORY;
    return items;
}

static const char *walk_text(walk *self, const char *text) {
    size_t length = walk_count(self, text ? strlen(text) : 0, 0, UINT32_MAX);
    char *bytes = provide(self, (char *)(text ? text : ""), length, 1);
    walk_bytes(self, bytes, length);
    if (self->status == SAKER_OK)
        require(self, sk_utf8_check(bytes, length, NULL) == SAKER_OK);
    return bytes;
}

static float *walk_floats(walk *self, float *values, size_t count) {
    values = provide(self, values, count, sizeof *values);
    walk_bytes(self, values, count * sizeof *values);
    for (size_t i = 0; i < count && self->status == SAKER_OK; i++)
        require(self, isfinite(values[i]));
    return values;
}

static double *walk_doubles(walk *self, double *values, size_t count) {
    values = provide(self, values, count, sizeof *values);
    walk_bytes(self, values, count * sizeof *values);
    for (size_t i = 0; i < count && self->status == SAKER_OK; i++)
        require(self, isfinite((float)values[i]));
    return values;
}

static void walk_view(walk *self, sk_view *view, size_t layers) {
    view->prompt = walk_text(self, view->prompt);
    view->width = (int32_t)walk_count(self, (size_t)view->width, 1, MAX_DIMENSION);
    view->tap_count = (int32_t)walk_count(self, (size_t)view->tap_count, 1, SK_MAX_TAPS);
    for (int32_t i = 0; i < view->tap_count; i++) {
        size_t least = i ? (size_t)view->taps[i - 1] + 1 : 0;
        view->taps[i] = (int32_t)walk_count(self, (size_t)view->taps[i], least, layers - 1);
    }
}

static void walk_schema(walk *self, saker_schema **schema) {
    const char *json = walk_text(self, *schema ? (*schema)->json : NULL);
    if (self->out || self->status != SAKER_OK)
        return;
    self->status = saker_schema_parse(json, strlen(json), schema, &(saker_error){0});
}

static void walk_field(walk *self, const saker_profile *profile, size_t choices,
                       sk_fitted_field *field) {
    if (profile->has_heads)
        field->weights =
            walk_floats(self, field->weights, (choices - 1) * sk_view_size(&profile->view));
    field->scaling = walk_doubles(self, field->scaling, choices + 1);
    field->truth_count = walk_count(self, field->truth_count, 1, UINT32_MAX);
    field->truths = walk_doubles(self, field->truths, field->truth_count);
}

/* Writing changes only `profile` itself, and nothing that it points to. */
static void walk_profile(walk *self, saker_profile *profile) {
    profile->report = walk_text(self, profile->report);
    profile->has_heads = walk_count(self, profile->has_heads, 0, 1);
    profile->family = walk_text(self, profile->family);
    profile->layers = (int32_t)walk_count(self, (size_t)profile->layers, 1, MAX_DIMENSION);
    walk_view(self, &profile->view, (size_t)profile->layers);
    if (self->status != SAKER_OK)
        return;
    sk_view probing = sk_probe_view(&profile->view);
    size_t size = sk_view_size(&profile->view);
    profile->probes = walk_floats(self, profile->probes, SK_PROBES * sk_view_size(&probing));
    if (profile->has_heads) {
        profile->means = walk_floats(self, profile->means, size);
        profile->gains = walk_floats(self, profile->gains, size);
    }
    walk_schema(self, &profile->schema);
    size_t count = self->status == SAKER_OK ? profile->schema->field_count : 0;
    profile->fields = provide(self, profile->fields, count, sizeof *profile->fields);
    for (size_t i = 0; i < count && self->status == SAKER_OK; i++) {
        sk_fitted_field field = profile->fields[i];
        walk_field(self, profile, profile->schema->fields[i].shown.choice_count, &field);
        if (!self->out)
            profile->fields[i] = field;
    }
}

static saker_status encode(const saker_profile *profile, sk_buffer *bytes, saker_error *error) {
    header head = {.version = VERSION};
    memcpy(head.magic, MAGIC, sizeof head.magic);
    sk_buffer_append(bytes, &head, sizeof head);
    saker_profile copy = *profile;
    walk writing = {.out = bytes};
    walk_profile(&writing, &copy);
    uint64_t checksum = sk_checksum(0, bytes->data ? bytes->data : "", bytes->size);
    sk_buffer_append(bytes, &checksum, sizeof checksum);
    if (writing.status != SAKER_OK || bytes->size > MAX_FILE_BYTES)
        return sk_fail(error, SAKER_ERROR_LIMIT,
                       "a profile is limited to %zu GiB of finite numbers", MAX_FILE_BYTES >> 30);
    return sk_buffer_status(bytes, error);
}

saker_status saker_profile_save(const saker_profile *profile, const char *path,
                                saker_error *error) {
    sk_buffer bytes = {0};
    saker_status status = encode(profile, &bytes, error);
    if (status == SAKER_OK)
        status = sk_file_save(path, &bytes, error);
    sk_buffer_free(&bytes);
    return status;
}

static saker_status decode(sk_bytes file, saker_profile *profile, saker_error *error) {
    header head;
    uint64_t checksum;
    if (file.size < sizeof head + sizeof checksum ||
        memcmp(file.data, MAGIC, sizeof head.magic) != 0)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "this is not a profile; `saker fit decisions` writes one");
    size_t checked = file.size - sizeof checksum;
    memcpy(&head, file.data, sizeof head);
    memcpy(&checksum, file.data + checked, sizeof checksum);
    if (checksum != sk_checksum(0, file.data, checked))
        return sk_fail(error, SAKER_ERROR_FORMAT, "the profile is damaged: its checksum is wrong");
    if (head.version > VERSION)
        return sk_fail(error, SAKER_ERROR_UNSUPPORTED,
                       "the profile has version %llu, and this Saker reads up to %d",
                       (unsigned long long)head.version, VERSION);
    walk reading = {.in = {file.data + sizeof head, checked - sizeof head},
                    .arena = &profile->arena};
    walk_profile(&reading, profile);
    if (reading.status == SAKER_ERROR_MEMORY)
        return sk_fail_memory(error);
    if (reading.status != SAKER_OK || reading.in.size)
        return sk_fail(error, SAKER_ERROR_FORMAT,
                       "the profile is damaged: its parts do not fit together");
    return SAKER_OK;
}

saker_status saker_profile_load(const char *path, saker_profile **profile, saker_error *error) {
    *profile = NULL;
    sk_mapping file;
    SK_TRY(sk_file_read(path, MAX_FILE_BYTES, &file, error));
    saker_status status = sk_profile_create(profile, error);
    if (status == SAKER_OK)
        status = decode((sk_bytes){file.data, file.size}, *profile, error);
    sk_file_unmap(&file);
    if (status != SAKER_OK) {
        saker_profile_free(*profile);
        *profile = NULL;
    }
    return sk_error_context(status, error, "%s", path);
}
