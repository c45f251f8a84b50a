/* The cache of streamed experts, over a file whose every byte tells its place. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/streaming/expert_cache.h"
#include "base/hash.h"
#include "base/memory.h"
#include "scratch_folder.h"

enum { LAYERS = 3, EXPERTS = 8, ALL = LAYERS * EXPERTS, SMALL = 5001, LARGE = 200003 };

typedef struct rig {
    sk_disk_file file;
    sk_expert_place places[ALL];
    sk_mixture layers[LAYERS];
    sk_expert_cache *cache;
} rig;

static char byte_at(uint64_t offset) {
    return (char)(offset % 251 + offset / 4096);
}

/* The layers' experts differ in size, and every other one has its matrices in reverse. */
static void write_file(rig *self, size_t first_size) {
    uint64_t end = 7;
    for (size_t i = 0; i < ALL; i++)
        for (size_t k = 0; k < SK_EXPERT_MATRICES; k++) {
            size_t size = i + k ? SMALL * (1 + i / EXPERTS) : first_size;
            self->places[i].matrices[i % 2 ? 2 - k : k] = (sk_extent){&self->file, end, size};
            end += size;
        }
    FILE *file = fopen("experts", "w");
    assert_non_null(file);
    for (uint64_t offset = 0; offset < end; offset++)
        putc(byte_at(offset), file);
    fclose(file);
}

static void open_rig(rig *self, size_t first_size, size_t room, size_t wave_size) {
    write_file(self, first_size);
    assert_ok(sk_disk_open("experts", &self->file, &test_error));
    size_t largest = sk_cached_expert_bytes(SK_MAX(first_size + 2 * SMALL, 9 * SMALL));
    assert_ok(sk_expert_cache_create(self->places, ALL, room * largest, &self->cache, &test_error));
    for (size_t i = 0; i < LAYERS; i++)
        self->layers[i] = (sk_mixture){.routing = {.experts = EXPERTS, .chosen = 1},
                                       .wave_size = wave_size,
                                       .first_cached = i * EXPERTS};
}

static void close_rig(rig *self) {
    sk_expert_cache_free(self->cache);
    sk_disk_close(&self->file);
}

/* `wanted` has a bit for each expert. */
static void request(rig *self, size_t layer, unsigned wanted) {
    int32_t needed[EXPERTS], rows[EXPERTS];
    size_t count = 0;
    for (int32_t i = 0; i < EXPERTS; i++)
        if ((rows[i] = (int32_t)(wanted >> i & 1)))
            needed[count++] = i;
    sk_expert_cache_request(self->cache, &(sk_expert_request){&self->layers[layer], needed, count,
                                                              rows, &(sk_batch){0}});
}

static void check_bytes(const sk_expert_place *place, const sk_held_expert *held) {
    size_t wrong = 0;
    for (size_t k = 0; k < SK_EXPERT_MATRICES; k++)
        for (size_t i = 0, size = place->matrices[k].size; i < size; i += i + 99 < size ? 97 : 1)
            wrong += ((const char *)held->data[k])[i] != byte_at(place->matrices[k].offset + i);
    assert_int_equal(wrong, 0);
}

/* Checks that each wanted expert comes once, and whole. */
static saker_status use(rig *self, size_t layer, unsigned wanted) {
    request(self, layer, wanted);
    for (size_t count = 1; count;) {
        const sk_held_expert *wave;
        SK_TRY(sk_expert_cache_next_wave(self->cache, &wave, &count, &test_error));
        assert_true(count <= self->layers[layer].wave_size);
        for (size_t i = 0; i < count; i++) {
            assert_true(wanted >> wave[i].expert & 1);
            wanted ^= 1u << wave[i].expert;
            check_bytes(&self->places[layer * EXPERTS + (size_t)wave[i].expert], &wave[i]);
        }
    }
    assert_int_equal(wanted, 0);
    return SAKER_OK;
}

static saker_expert_traffic traffic(const rig *self) {
    saker_expert_traffic prefill, decode;
    sk_expert_cache_traffic(self->cache, &prefill, &decode);
    return decode;
}

static void any_room_and_wave_size_give_the_right_bytes(void **state) {
    (void)state;
    static const size_t cases[][3] = {{SMALL, 1, 1}, {SMALL, 2, 64}, {SMALL, 5, 3}, {LARGE, 1, 4}};
    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        rig self;
        setenv("SAKER_DIRECT_IO", i % 2 ? "1" : "0", 1);
        open_rig(&self, cases[i][0], cases[i][1], cases[i][2]);
        assert_true(i % 2 || !self.file.direct);
        for (uint64_t round = 0; round < 40; round++) {
            unsigned wanted = sk_mix(round) & 0xff;
            if (round % 7)
                assert_ok(use(&self, round % LAYERS, wanted));
            else /* as a step that fails before it takes its experts */
                request(&self, round % LAYERS, wanted);
        }
        close_rig(&self);
    }
}

static void the_most_used_experts_stay(void **state) {
    (void)state;
    rig self;
    open_rig(&self, SMALL, 3, 1);
    for (unsigned round = 0; round < 12; round++) /* more between two uses than there is room for */
        assert_ok(use(&self, 2, 0x80 | 7u << round % 2 * 3));
    assert_true(traffic(&self).hits >= 9);
    uint64_t misses = traffic(&self).misses;
    assert_ok(use(&self, 2, 0x80));
    assert_int_equal(traffic(&self).misses, misses);
    close_rig(&self);
}

static void usage_from_an_earlier_run_counts(void **state) {
    (void)state;
    for (unsigned favourite = 0; favourite < 2; favourite++) {
        rig self;
        open_rig(&self, SMALL, 2, 1);
        sk_expert_cache_usage(self.cache)[2 * EXPERTS + favourite] = 50;
        assert_ok(use(&self, 2, 0xff));
        assert_ok(use(&self, 2, 1u << favourite));
        assert_int_equal(traffic(&self).hits, 1);
        close_rig(&self);
    }
}

static void a_failed_read_leaves_nothing_behind(void **state) {
    (void)state;
    rig self;
    open_rig(&self, SMALL, ALL, 4);
    assert_ok(use(&self, 0, 0x03));
    int sound = self.file.descriptor;
    self.file.descriptor = open("experts", O_WRONLY);
    assert_fails(use(&self, 0, 0xff), SAKER_ERROR_IO, "experts: cannot read: ");
    assert_ok(use(&self, 0, 0x03));
    close(self.file.descriptor);
    self.file.descriptor = sound;
    assert_ok(use(&self, 0, 0xff));

    assert_int_equal(utimensat(AT_FDCWD, "experts", (struct timespec[2]){0}, 0), 0);
    assert_fails(use(&self, 1, 1), SAKER_ERROR_IO, "was changed while in use");
    assert_int_equal(truncate("experts", 100), 0);
    assert_fails(use(&self, 1, 1), SAKER_ERROR_IO, "was cut short while in use");
    close_rig(&self);
}

static void available_memory_comes_from_the_system(void **state) {
    (void)state;
    write_text("meminfo", "MemFree:  10 kB\nMemAvailable:    2000 kB\n");
    assert_int_equal(sk_memory_available("meminfo"), 2048000);
    assert_true(sk_memory_available("absent") > 2048000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(any_room_and_wave_size_give_the_right_bytes),
        scratch_test(the_most_used_experts_stay),
        scratch_test(usage_from_an_earlier_run_counts),
        scratch_test(a_failed_read_leaves_nothing_behind),
        scratch_test(available_memory_comes_from_the_system),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
