#include "server/random.h"

#include <sys/random.h>
#include <unistd.h>

void random_fill(void *bytes, size_t size, server_fault *fault) {
    if (getentropy(bytes, size) != 0)
        fault_set(fault, 500, NULL, "the system gives no random numbers");
}

void random_id(char *id, size_t size, server_fault *fault) {
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    random_fill(id, size, fault);
    for (size_t i = 0; i + 1 < size; i++)
        id[i] = digits[(unsigned char)id[i] % (sizeof digits - 1)];
    id[size - 1] = '\0';
}
