#include "cli/schema.h"

#include <stdlib.h>

#include "cli/input.h"
#include "server/experts/file.h"

/* An experts file stands for its router's schema. */
static saker_status parse_either(const cli_text *text, saker_schema **schema, saker_error *error) {
    if (!experts_file_is_one(text->data, text->length))
        return saker_schema_parse(text->data, text->length, schema, error);
    experts_file file = {0};
    saker_status status = experts_file_parse(text->data, text->length, &file, error);
    if (status == SAKER_OK)
        status = experts_file_schema(&file, schema, error);
    experts_file_free(&file);
    return status;
}

static saker_status parse(const char *path, cli_text *text, saker_schema **schema,
                          saker_error *error) {
    CLI_TRY(cli_read_text(path, text, error));
    CLI_TRY(cli_clean_text(text, cli_input_name(path), error));
    saker_status status = parse_either(text, schema, error);
    if (status == SAKER_OK)
        return SAKER_OK;
    /* A bad file is not a wrong call. */
    return cli_fail(error, status == SAKER_ERROR_ARGUMENT ? SAKER_ERROR_FORMAT : status, "%s: %s",
                    cli_input_name(path), error->message);
}

saker_status cli_read_schema(const char *path, saker_schema **schema, saker_error *error) {
    cli_text text = {0};
    saker_status status = parse(path, &text, schema, error);
    free(text.data);
    return status;
}
