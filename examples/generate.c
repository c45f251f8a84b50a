/* Streams a model's answer to one question: example_generate MODEL_FOLDER */
#include <stdio.h>
#include <string.h>

#include <saker/saker.h>

static const char chat[] =
    "{\"messages\": [{\"role\": \"user\", \"content\": \"What is the capital of France?\"}]}";

static bool print_piece(void *user, saker_token token, const char *text, size_t length) {
    (void)user, (void)token;
    return fwrite(text, 1, length, stdout) != length || fflush(stdout) != 0;
}

int main(int count, char **arguments) {
    saker_error error;
    saker_model *model = NULL;
    const saker_tokenizer *tokenizer;
    saker_sequence *sequence = NULL;
    saker_prompt prompt = {0};
    saker_generate_options options = {
        .size = sizeof options, .max_tokens = 32, .on_token = print_piece};
    saker_generation reply = {.size = sizeof reply};

    bool failed = saker_model_load(count > 1 ? arguments[1] : ".", NULL, &model, &error) ||
                  saker_model_tokenizer(model, &tokenizer, &error) ||
                  saker_encode_chat(tokenizer, chat, strlen(chat), &prompt, &error) ||
                  saker_sequence_create(model, NULL, &sequence, &error) ||
                  saker_generate(sequence, prompt.tokens, prompt.count, &options, &reply, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    else
        printf("\n");

    saker_generation_clear(&reply);
    saker_prompt_clear(&prompt);
    saker_sequence_free(sequence);
    saker_model_free(model);
    return failed;
}
