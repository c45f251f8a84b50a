#include "cli/fit/summary.h"

#include <math.h>
#include <stdlib.h>

#include "cli/output.h"
#include "cli/table/writer.h"

enum { PLOT_WIDTH = 40, MOST_NAME_WIDTH = 40, FEW_EXAMPLES = 3, MOST_LISTED = 5 };

/* Each of these three takes NULL for an object. */
static json_object *member(const json_object *object, const char *key) {
    return object ? json_object_object_get(object, key) : NULL;
}

static int count_of(const json_object *object, const char *key) {
    return json_object_get_int(member(object, key));
}

static void put_figure(cli_writer *out, const json_object *object, const char *key, int width) {
    if (member(object, key))
        cli_put_format(out, "%*.3f", width, json_object_get_double(member(object, key)));
    else
        cli_put_format(out, "%*s", width, "-");
}

static void put_method(cli_writer *out, const json_object *report) {
    const json_object *layers = member(report, "layers");
    size_t count = json_object_array_length(layers);
    cli_put_format(out, "Fitted %s to %d examples.",
                   json_object_get_string(member(report, "method")), count_of(report, "examples"));
    if (count)
        cli_put_format(out, " A decision runs %d of the model's %d layers.",
                       json_object_get_int(json_object_array_get_idx(layers, count - 1)) + 1,
                       count_of(report, "model_layers"));
    cli_put_text(out, "\nEach example was answered with its own labels held out.\n");
}

static void put_total(cli_writer *out, const char *title, const json_object *total) {
    if (!total)
        return;
    cli_put_format(out, "%-14s%10d", title, count_of(total, "examples"));
    put_figure(out, total, "accuracy", 10);
    put_figure(out, total, "f1", 8);
    put_figure(out, total, "calibration_error", 19);
    put_figure(out, total, "log_loss", 10);
    cli_put_text(out, "\n");
}

static void put_totals(cli_writer *out, const json_object *report) {
    cli_put_format(out, "\n%-14s%10s%10s%8s%19s%10s\n", "", "examples", "accuracy", "F1",
                   "calibration error", "log loss");
    put_total(out, "before", member(report, "before"));
    if (member(report, "with_heads")) {
        put_total(out, "  with scaling", member(report, "with_scaling"));
        put_total(out, "  with heads", member(report, "with_heads"));
    }
    put_total(out, "after", member(report, "after"));
}

static void put_bin(cli_writer *out, const json_object *bin) {
    long filled = lround(json_object_get_double(member(bin, "accuracy")) * PLOT_WIDTH);
    long mark = lround(json_object_get_double(member(bin, "confidence")) * PLOT_WIDTH);
    put_figure(out, bin, "confidence", 10);
    put_figure(out, bin, "accuracy", 10);
    cli_put_format(out, "%9d  ", count_of(bin, "answers"));
    for (long i = 1; i <= PLOT_WIDTH; i++)
        cli_put_text(out, i == mark ? "|" : i <= filled ? "#" : ".");
    cli_put_text(out, "\n");
}

static void put_plot(cli_writer *out, const json_object *report, const char *when) {
    const json_object *bins = member(member(report, when), "reliability");
    if (!bins)
        return;
    cli_put_format(
        out, "\nReliability %s: a bar (# accuracy) should end at its mark (| confidence)\n", when);
    cli_put_format(out, "%10s%10s%9s\n", "confidence", "accuracy", "answers");
    for (size_t i = 0; i < json_object_array_length(bins); i++)
        if (count_of(json_object_array_get_idx(bins, i), "answers"))
            put_bin(out, json_object_array_get_idx(bins, i));
}

static const char *name_of(const json_object *fields, size_t index) {
    return json_object_get_string(member(json_object_array_get_idx(fields, index), "name"));
}

static void put_fields(cli_writer *out, const json_object *fields) {
    size_t count = json_object_array_length(fields), width = strlen("field");
    for (size_t i = 0; i < count; i++) {
        size_t needed = cli_text_width(name_of(fields, i));
        if (needed > width)
            width = needed < MOST_NAME_WIDTH ? needed : MOST_NAME_WIDTH;
    }
    cli_put_format(out, "\n%-*s%8s%8s%8s%8s%19s\n", (int)width, "field", "labels", "before",
                   "after", "F1", "calibration error");
    for (size_t i = 0; i < count; i++) {
        const json_object *field = json_object_array_get_idx(fields, i);
        const json_object *after = member(field, "after");
        cli_put_fitted(out, name_of(fields, i), width);
        cli_put_format(out, "%8d", count_of(after, "answers"));
        put_figure(out, member(field, "before"), "accuracy", 8);
        put_figure(out, after, "accuracy", 8);
        put_figure(out, after, "f1", 8);
        put_figure(out, after, "calibration_error", 19);
        cli_put_text(out, "\n");
    }
}

static void put_name(cli_writer *out, const char *before, const char *name) {
    cli_put_text(out, before);
    cli_put_fitted(out, name, cli_text_width(name));
}

/* `heading` says whether that is still to be written. */
static void put_rare_choices(cli_writer *out, const json_object *field, bool *heading) {
    size_t count = 0;
    json_object_iter choice;
    json_object_object_foreachC(member(field, "examples"), choice) {
        if (json_object_get_int(choice.val) >= FEW_EXAMPLES || ++count > MOST_LISTED)
            continue;
        if (*heading)
            cli_put_format(out,
                           "\nChoices with fewer than %d examples, which will often be missed:\n",
                           FEW_EXAMPLES);
        *heading = false;
        if (count == 1)
            put_name(out, "  ", json_object_get_string(member(field, "name")));
        put_name(out, count == 1 ? ": " : ", ", choice.key);
        cli_put_format(out, " (%d)", json_object_get_int(choice.val));
    }
    if (count > MOST_LISTED)
        cli_put_format(out, " and %zu more", count - MOST_LISTED);
    cli_put_text(out, count ? "\n" : "");
}

saker_status cli_print_fit(json_object *report, saker_error *error) {
    const json_object *fields = member(report, "fields");
    cli_writer out = {0};
    put_method(&out, report);
    put_totals(&out, report);
    put_plot(&out, report, "before");
    put_plot(&out, report, "after");
    if (json_object_array_length(fields) > 1)
        put_fields(&out, fields);
    bool heading = true;
    for (size_t i = 0; i < json_object_array_length(fields); i++)
        put_rare_choices(&out, json_object_array_get_idx(fields, i), &heading);
    if (!out.failed)
        cli_write(out.text.data, out.text.length);
    free(out.text.data);
    return out.failed ? cli_fail_memory(error) : cli_flush(error);
}
