#include "server/fault.h"

#include <stdarg.h>
#include <stdio.h>

void fault_set(server_fault *fault, int status, const char *code, const char *format, ...) {
    if (fault->status)
        return;
    *fault = (server_fault){.status = status, .code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->message, sizeof fault->message, format, arguments);
    va_end(arguments);
}

void fault_set_memory(server_fault *fault) {
    fault_set(fault, 500, "out_of_memory", "the server is out of memory");
}

bool fault_check(server_fault *fault, saker_status status, const saker_error *error,
                 const char *field) {
    if (status == SAKER_OK || fault->status)
        return status == SAKER_OK;
    if (status == SAKER_ERROR_MEMORY) {
        fault_set_memory(fault);
    } else if (status == SAKER_ERROR_IO) {
        fault_set(fault, 500, NULL, "%s", error->message);
    } else if (field) {
        fault_set(fault, 400, NULL, "%s: %s", field, error->message);
        snprintf(fault->field, sizeof fault->field, "%s", field);
    } else {
        fault_set(fault, 400, NULL, "%s", error->message);
    }
    return false;
}

void fault_describe(saker_error *error, saker_status status, const char *format, ...) {
    saker_error made = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);
    *error = made;
}

saker_status fault_context(saker_status status, saker_error *error, const char *format, ...) {
    if (status == SAKER_OK)
        return status;
    char context[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    return fault_error(error, status, "%s: %s", context, error->message);
}
