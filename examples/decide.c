/* Answers two typed questions about a text: example_decide MODEL_FOLDER [TEXT] */
#include <stdio.h>
#include <string.h>

#include <saker/saker.h>

static const char fields[] =
    "{\"urgent\": {\"type\": \"boolean\", \"description\": \"Needs an answer today\"},"
    " \"team\": {\"description\": \"Who handles it\", \"choices\": [\"billing\", \"technical\"]}}";

int main(int count, char **arguments) {
    const char *text = count > 2 ? arguments[2] : "I was charged twice for my subscription.";
    saker_error error;
    saker_schema *schema = NULL;
    saker_model *model = NULL;
    saker_decider *decider = NULL; /* keep it: further texts reuse the schema's state */
    saker_decision *decision = NULL;

    bool failed = saker_schema_parse(fields, strlen(fields), &schema, &error) ||
                  saker_model_load(count > 1 ? arguments[1] : ".", NULL, &model, &error) ||
                  saker_decider_create(model, schema, NULL, &decider, &error) ||
                  saker_decide(decider, text, strlen(text), NULL, &decision, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    for (size_t i = 0; !failed && i < saker_schema_field_count(schema); i++) {
        const saker_field *field = saker_schema_field(schema, i);
        const saker_answer *answer = saker_decision_answer(decision, i);
        printf("%s: %s (%.3f)\n", field->name, field->choices[answer->choice],
               answer->probabilities[answer->choice]);
    }

    saker_decision_free(decision);
    saker_decider_free(decider);
    saker_model_free(model);
    saker_schema_free(schema);
    return failed;
}
