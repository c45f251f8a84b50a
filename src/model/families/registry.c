/* From a checkpoint's model_type to its family. */
#include <string.h>

#include "base/affix.h"
#include "base/number.h"
#include "model/families/families.h"
#include "state/ledger.h"

#define ENTRY(model_type) {#model_type, sk_bind_##model_type},
#define NAME(model_type) " " #model_type

static const struct {
    const char *model_type;
    void (*bind)(sk_binder *binder);
} families[] = {SK_FAMILIES(ENTRY)};

/* The text part of a model that has others too is "<family>_text". */
static bool names_family(const char *type, const char *family) {
    const char *rest = sk_starts_with(type, family) ? type + strlen(family) : NULL;
    return rest && (!*rest || strcmp(rest, "_text") == 0);
}

static void add_ledger(sk_binder *binder) {
    if (!sk_bind_ok(binder))
        return;
    sk_store *store = NULL;
    saker_status status =
        sk_ledger_store_create((size_t)binder->network->shape.width, &store, binder->error);
    binder->network->ledger = sk_bind_store(binder, status, store);
}

saker_status sk_network_bind(sk_network *network, const sk_checkpoint *checkpoint,
                             sk_backend *backend, saker_error *error) {
    sk_binder binder = sk_binder_start(network, checkpoint, backend, error);
    const json_object *top = sk_checkpoint_config(checkpoint);
    const char *type = sk_is_tiny_agent(top) ? "tiny_agent" : "";
    type = sk_config_text(&binder, top, "model_type", type);
    type = sk_config_text(&binder, binder.config, "model_type", type);
    for (size_t i = 0; i < SK_COUNT(families); i++)
        if (names_family(type, families[i].model_type)) {
            network->family = families[i].model_type;
            families[i].bind(&binder);
            sk_refuse_unbound(&binder);
            add_ledger(&binder);
            return binder.status;
        }
    if (!*type)
        sk_config_fail(&binder, SAKER_ERROR_FORMAT, "\"model_type\" is missing");
    sk_config_fail(&binder, SAKER_ERROR_UNSUPPORTED,
                   "the \"model_type\" \"%.60s\" is not supported; these are:" SK_FAMILIES(NAME),
                   type);
    return binder.status;
}
