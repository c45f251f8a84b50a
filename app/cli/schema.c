#include "cli/schema.h"

#include <stdlib.h>

#include "cli/input.h"

static saker_status parse(const char *path, cli_text *text, saker_schema **schema,
                          saker_error *error) {
    CLI_TRY(cli_read_text(path, text, error));
    CLI_TRY(cli_clean_text(text, cli_input_name(path), error));
    saker_status status = saker_schema_parse(text->data, text->length, schema, error);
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
