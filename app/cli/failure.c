#include "cli/failure.h"

#include <stdarg.h>
#include <stdio.h>

void cli_set_message(saker_error *error, const char *format, ...) {
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(error->message, message, sizeof message);
}
