#include "support.h"

#include <string.h>

saker_error test_error;

void check_status(saker_status actual, saker_status expected, const char *words, const char *file,
                  int line) {
    if (actual == expected && strstr(test_error.message, words))
        return;
    print_error("expected status %d with \"%s\", got %d: %s\n", expected, words, actual,
                test_error.message);
    _fail(file, line);
}
