/* What stands behind a public adapter. */
#ifndef SK_ENGINE_ADAPTER_H
#define SK_ENGINE_ADAPTER_H

#include "backend/adapter.h"
#include "engine/model.h"

/* The adapter of a sequence that asks for `wanted`, which may be NULL: else the model's, else
 * NULL. Fails if it was loaded for another model. */
saker_status sk_choose_adapter(const saker_model *model, const saker_adapter *wanted,
                               const sk_adapter **chosen, saker_error *error);

/* Tells cached and saved state apart. 0 for NULL. */
static inline uint64_t sk_adapter_identity(const sk_adapter *adapter) {
    return adapter ? adapter->identity : 0;
}

#endif
