/* Fails the allocations of steps on a GPU in turn, in main memory and on the device.
 * Usage: test_device_memory MODEL [ADAPTER] */
#include "support.h"

#include <ggml-backend.h>
#include <math.h>

#include "base/number.h"
#include "failing_allocations.h"

/* NOLINTBEGIN: the linker dictates these names. */
ggml_backend_buffer_t __real_ggml_backend_buft_alloc_buffer(ggml_backend_buffer_type_t, size_t);
ggml_backend_buffer_t __wrap_ggml_backend_buft_alloc_buffer(ggml_backend_buffer_type_t, size_t);
bool __real_ggml_gallocr_reserve(ggml_gallocr_t, struct ggml_cgraph *);
bool __wrap_ggml_gallocr_reserve(ggml_gallocr_t, struct ggml_cgraph *);

ggml_backend_buffer_t __wrap_ggml_backend_buft_alloc_buffer(ggml_backend_buffer_type_t type,
                                                            size_t size) {
    return ++allocations == failing ? NULL : __real_ggml_backend_buft_alloc_buffer(type, size);
}

/* A graph gets a second try, which fails too. */
bool __wrap_ggml_gallocr_reserve(ggml_gallocr_t allocator, struct ggml_cgraph *graph) {
    if (!failing || allocations != failing)
        allocations++;
    return allocations != failing && __real_ggml_gallocr_reserve(allocator, graph);
}
/* NOLINTEND */

enum { VOCABULARY = 101, SEQUENCES = 5 };

static const char *model_path, *adapter_path;

typedef struct run {
    saker_model *model;
    saker_sequence *sequences[SEQUENCES];
    float logits[VOCABULARY];
} run;

static void start(run *self, const char *device) {
    saker_model_options options = {.size = sizeof options,
                                   .threads = 1,
                                   .exact = true,
                                   .adapter = adapter_path,
                                   .device = device};
    assert_ok(saker_model_load(model_path, &options, &self->model, &test_error));
    for (size_t i = 0; i < SEQUENCES; i++)
        assert_ok(saker_sequence_create(self->model, NULL, &self->sequences[i], &test_error));
}

static void finish(run *self) {
    for (size_t i = 0; i < SEQUENCES; i++)
        saker_sequence_free(self->sequences[i]);
    saker_model_free(self->model);
}

/* A step's outcome is each sequence's own, so this one has a single sequence. */
static saker_status append(run *self, size_t index) {
    saker_sequence *sequence = self->sequences[index];
    saker_row rows[] = {{sequence, .token = 5},
                        {sequence, (saker_token)index, .transient = true, .logits = self->logits}};
    return saker_step(self->model, rows, SK_COUNT(rows), sizeof *rows, NULL, &test_error);
}

/* What one try allocates may serve the next, so each number fails twice. */
static size_t append_through_failures(run *self, size_t index) {
    size_t length = saker_sequence_length(self->sequences[index]), failures = 0;
    for (size_t next = 1;; next += failures % 2 == 0) {
        allocations = 0;
        failing = next;
        saker_status status = append(self, index);
        failing = 0;
        if (status == SAKER_OK)
            return failures;
        assert_fails(status, SAKER_ERROR_MEMORY, "memory");
        assert_true(allocations >= next);
        assert_int_equal(saker_sequence_length(self->sequences[index]), length);
        failures++;
    }
}

/* The later sequences make the pools grow, and the first one then finds its state again. */
static void a_failed_step_changes_nothing(void **state) {
    (void)state;
    run cpu, gpu;
    start(&cpu, "cpu");
    start(&gpu, "gpu");
    size_t failures = 0;
    for (size_t i = 0; i <= SEQUENCES; i++) {
        assert_ok(append(&cpu, i % SEQUENCES));
        failures += append_through_failures(&gpu, i % SEQUENCES);
        for (size_t token = 0; token < VOCABULARY; token++)
            assert_true(fabsf(cpu.logits[token] - gpu.logits[token]) < 1e-3f);
    }
    print_message("%zu failures\n", failures);
    assert_true(failures > 20);
    finish(&gpu);
    finish(&cpu);
}

int main(int count, char **arguments) {
    if (count < 2)
        return 2;
    model_path = arguments[1];
    adapter_path = arguments[2];
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_failed_step_changes_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
