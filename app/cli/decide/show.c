#include "cli/decide/show.h"

#include <math.h>

enum { BAR_WIDTH = 10, MAX_ALIGNED = 40 };

#define RIVAL_PROBABILITY 0.1 /* from which the second choice is shown */

/* A long text is shown whole, but does not push the other lines' columns aside. */
static size_t widen(size_t width, const char *text) {
    size_t needed = cli_text_width(text);
    return needed > width && needed <= MAX_ALIGNED ? needed : width;
}

static void put_padded(cli_writer *out, const char *text, size_t width) {
    size_t needed = cli_text_width(text);
    cli_put_fitted(out, text, needed > width ? needed : width);
}

void cli_put_set(cli_writer *out, const saker_field *field, const saker_answer *answer,
                 const char *separator) {
    const char *before = "";
    for (size_t i = 0; i < field->choice_count; i++) {
        if (answer->in_set[i]) {
            cli_put_text(out, before);
            cli_put_text(out, field->choices[i]);
            before = separator;
        }
    }
}

static void put_rival(cli_writer *out, const saker_field *field, const saker_answer *answer) {
    const double *probabilities = answer->probabilities;
    size_t rival = answer->choice == 0;
    for (size_t i = 0; i < field->choice_count; i++)
        if (i != answer->choice && probabilities[i] > probabilities[rival])
            rival = i;
    if (rival < field->choice_count && probabilities[rival] >= RIVAL_PROBABILITY) {
        cli_put_text(out, "  or ");
        put_padded(out, field->choices[rival], 0);
        cli_put_format(out, " %.1f%%", 100 * probabilities[rival]);
    }
}

static void put_doubt(cli_writer *out, const saker_field *field, const saker_answer *answer) {
    cli_put_text(out, "  unsure: ");
    size_t length = out->text.length;
    cli_put_set(out, field, answer, ", ");
    if (out->text.length == length)
        cli_put_text(out, "no choice is likely enough");
}

static void put_confidence(cli_writer *out, const saker_field *field, const saker_answer *answer) {
    double probability = answer->probabilities[answer->choice];
    cli_put_format(out, " %6.1f%%  ", 100 * probability);
    for (int i = 0; i < BAR_WIDTH; i++)
        cli_put_text(out, i < lround(probability * BAR_WIDTH) ? "█" : "░");
    if (!isnan(answer->valid_mass))
        cli_put_format(out, "  valid mass %5.1f%%", 100 * answer->valid_mass);
    if (answer->in_set && answer->unsure)
        put_doubt(out, field, answer);
    else if (field->type == SAKER_FIELD_ENUM)
        put_rival(out, field, answer);
}

void cli_show_decision(cli_writer *out, const saker_schema *schema,
                       const saker_decision *decision) {
    size_t name_width = 0, value_width = 0;
    const saker_field *field;
    for (size_t i = 0; (field = saker_schema_field(schema, i)); i++) {
        name_width = widen(name_width, field->name);
        value_width =
            widen(value_width, field->choices[saker_decision_answer(decision, i)->choice]);
    }
    for (size_t i = 0; (field = saker_schema_field(schema, i)); i++) {
        const saker_answer *answer = saker_decision_answer(decision, i);
        put_padded(out, field->name, name_width);
        cli_put_text(out, "  ");
        put_padded(out, field->choices[answer->choice], value_width);
        put_confidence(out, field, answer);
        cli_put_text(out, "\n");
    }
}
