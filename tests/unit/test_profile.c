/* Profiles through the library: the short pass, a fit's failures, and damaged files. */
#include "profiles.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/number.h"
#include "engine/fit/reader.h"
#include "scratch_folder.h"

enum { WIDTH = 72, BLOCK = 80, TAPS = 2, POOLED = TAPS * BLOCK, SIZE = SK_POOLINGS * POOLED };

static const sk_view view = {"Text: ", WIDTH, TAPS, {0, 1}, false};

static void read_texts(const saker_text *texts, size_t count, float states[][SIZE]) {
    sk_reader reader;
    sk_reading readings[4];
    saker_error failure = {0};
    for (size_t i = 0; i < count; i++)
        readings[i] = (sk_reading){.text = texts[i], .error = &failure};
    assert_ok(sk_reader_open(&reader, profile_model, &view, SIZE_MAX, &test_error));
    assert_ok(sk_reader_read(&reader, readings, count, NULL, states[0], &test_error));
    assert_int_equal(failure.status, SAKER_OK);
    sk_reader_close(&reader);
}

/* Appends the whole prompt, whose every character is a token, and asks for one layer. */
static void check_layer(saker_text text, int32_t layer, const float *states) {
    const size_t opening = 1 + strlen("user\nText: ");
    sk_frame *frame;
    saker_prompt prompt;
    saker_sequence *sequence;
    assert_ok(
        sk_frame_create(profile_model, &(sk_wording){.before = view.prompt}, &frame, &test_error));
    assert_ok(sk_frame_encode(frame, text, 0, SIZE_MAX, &prompt, &test_error));
    assert_ok(saker_sequence_create(profile_model, NULL, &sequence, &test_error));
    saker_row *rows = calloc(prompt.count, sizeof *rows);
    float(*hidden)[WIDTH] = calloc(prompt.count, sizeof *hidden);
    for (size_t i = 0; i < prompt.count; i++)
        rows[i] =
            (saker_row){sequence, prompt.tokens[i], .hidden_layer = layer, .hidden = hidden[i]};
    assert_ok(saker_step(profile_model, rows, prompt.count, sizeof *rows, NULL, &test_error));
    for (size_t k = 0; k < WIDTH; k++) {
        float mean = 0, least = INFINITY, most = -INFINITY;
        for (size_t i = opening; i < opening + text.length; i++) {
            mean += 1 / (float)text.length * hidden[i][k];
            least = fminf(least, hidden[i][k]);
            most = fmaxf(most, hidden[i][k]);
        }
        const float pooled[] = {mean, (most + least) / 2, hidden[opening + text.length - 1][k]};
        for (size_t pooling = 0; pooling < SK_POOLINGS; pooling++)
            assert_true(states[pooling * POOLED + k] == pooled[pooling]);
    }
    free(hidden);
    free(rows);
    saker_sequence_free(sequence);
    saker_prompt_clear(&prompt);
    sk_frame_free(frame);
}

static void states_have_the_bits_of_a_plain_pass(void **state) {
    (void)state;
    static char letters[2100];
    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = (char)('a' + sk_mix(i) % 26);
    const saker_text texts[] = {{"x", 1}, {letters, 9}, {letters, sizeof letters}, {letters, 300}};
    float states[SK_COUNT(texts)][SIZE];
    read_texts(texts, SK_COUNT(texts), states);
    for (size_t i = 0; i < SK_COUNT(texts); i++)
        for (size_t tap = 0; tap < TAPS; tap++)
            check_layer(texts[i], view.taps[tap], states[i] + tap * BLOCK);
}

static void a_row_checks_its_earlier_layers(void **state) {
    (void)state;
    float hidden[2][WIDTH];
    saker_row row = {.hidden_layer = 1, .hidden = hidden[0], .earlier_layer_count = 1};
    assert_ok(saker_sequence_create(profile_model, NULL, &row.sequence, &test_error));
    assert_fails(saker_step(profile_model, &row, 1, sizeof row, NULL, &test_error),
                 SAKER_ERROR_ARGUMENT, "needs earlier_layers");
    row.earlier_layers = &row.hidden_layer;
    assert_fails(saker_step(profile_model, &row, 1, sizeof row, NULL, &test_error),
                 SAKER_ERROR_ARGUMENT, "earlier layer 1");
    saker_sequence_free(row.sequence);
}

static void wrong_calls_say_what_is_wrong(void **state) {
    (void)state;
    saker_profile *profile;
    assert_fails(fit_profile((saker_fit_options){.method = 3}, &profile, &test_error),
                 SAKER_ERROR_ARGUMENT, "method 3");
    assert_fails(fit_profile((saker_fit_options){.baseline_examples = -2}, &profile, &test_error),
                 SAKER_ERROR_ARGUMENT, "baseline_examples");
    saker_fit_options cramped = {.max_context = 5, .baseline_examples = -1};
    assert_fails(fit_profile(cramped, &profile, &test_error), SAKER_ERROR_LIMIT, "too long");
    const saker_text text = {"a", 1};
    assert_fails(saker_profile_fit(profile_model, profile_schema, &text, &(int32_t){3}, 1, NULL,
                                   &profile, &test_error),
                 SAKER_ERROR_ARGUMENT, "example 0: field \"k\" has no choice 3");
    assert_fails(saker_profile_fit(profile_model, profile_schema, NULL, NULL, 0, NULL, &profile,
                                   &test_error),
                 SAKER_ERROR_LIMIT, "at least 10");
    assert_null(profile);
}

static bool count_down(void *polls) {
    return --*(int *)polls < 0;
}

static void a_fit_can_be_cancelled_at_any_poll(void **state) {
    (void)state;
    saker_profile *profile = NULL;
    int allowed = 0;
    for (; !profile; allowed++) {
        int polls = allowed;
        saker_fit_options options = {.baseline_examples = 1, .cancel = count_down, .user = &polls};
        saker_status status = fit_profile(options, &profile, NULL);
        assert_int_equal(status, polls < 0 ? SAKER_ERROR_CANCELLED : SAKER_OK);
    }
    assert_true(allowed > 10);
    saker_profile_free(profile);
}

static saker_status load_and_use(sk_buffer file, bool repair_checksum) {
    if (repair_checksum) {
        uint64_t checksum = sk_checksum(0, file.data, file.size - sizeof checksum);
        memcpy(file.data + file.size - sizeof checksum, &checksum, sizeof checksum);
    }
    write_bytes("changed", file.data, file.size);
    saker_profile *profile;
    SK_TRY(saker_profile_load("changed", &profile, &test_error));
    saker_status status = use_profile(profile, &test_error);
    saker_profile_free(profile);
    return status;
}

static void a_file_is_whole_or_refused(void **state) {
    (void)state;
    saker_profile *profile;
    assert_ok(fit_profile((saker_fit_options){.baseline_examples = -1}, &profile, &test_error));
    assert_ok(saker_profile_save(profile, "profile", &test_error));
    size_t report_end = 20 + strlen(saker_profile_report(profile));
    limit_file_size(100);
    assert_fails(saker_profile_save(profile, "profile", &test_error), SAKER_ERROR_IO, "profile");
    limit_file_size(0);
    saker_profile_free(profile);

    sk_buffer file = read_bytes("profile");
    assert_ok(load_and_use(file, false));
    assert_fails(load_and_use((sk_buffer){"{}", .size = 2}, false), SAKER_ERROR_FORMAT,
                 "changed: this is not a profile");
    file.data[8]++;
    assert_fails(load_and_use(file, false), SAKER_ERROR_FORMAT, "checksum");
    assert_fails(load_and_use(file, true), SAKER_ERROR_UNSUPPORTED, "version 2");
    file.data[8]--;

    /* The counts lie around the report and near the end. */
    size_t refused = 0;
    for (size_t at = report_end; at < file.size - 8; at++) {
        if (at > report_end + 200 && at % 997)
            continue;
        file.data[at] ^= 0x42;
        refused += load_and_use(file, true) != SAKER_OK;
        file.data[at] ^= 0x42;
    }
    assert_true(refused > 40);
    for (file.size--; file.size > 32; file.size = file.size * 9 / 10)
        assert_fails(load_and_use(file, true), SAKER_ERROR_FORMAT, "do not fit together");
    sk_buffer_free(&file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(states_have_the_bits_of_a_plain_pass),
        cmocka_unit_test(a_row_checks_its_earlier_layers),
        cmocka_unit_test(wrong_calls_say_what_is_wrong),
        cmocka_unit_test(a_fit_can_be_cancelled_at_any_poll),
        cmocka_unit_test(a_file_is_whole_or_refused),
    };
    return cmocka_run_group_tests(tests, start_profile_tests, end_profile_tests);
}
