#include "backend/adapter.h"

#include <stdlib.h>

int sk_low_rank_compare(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const sk_low_rank *)left)->matrix;
    uintptr_t b = (uintptr_t)((const sk_low_rank *)right)->matrix;
    return (a > b) - (a < b);
}

const sk_low_rank *sk_adapter_find(const sk_adapter *adapter, const sk_matrix *matrix) {
    if (!adapter)
        return NULL;
    sk_low_rank wanted = {.matrix = matrix};
    return bsearch(&wanted, adapter->addends, adapter->count, sizeof wanted, sk_low_rank_compare);
}
