/* From a checkpoint's model_type to its family. */
#include <string.h>

#include "base/number.h"
#include "model/families/families.h"

#define ENTRY(model_type) {#model_type, sk_bind_##model_type},
#define NAME(model_type) " " #model_type

static const struct {
    const char *model_type;
    void (*bind)(sk_binder *binder);
} families[] = {SK_FAMILIES(ENTRY)};

saker_status sk_network_bind(sk_network *network, const sk_checkpoint *checkpoint,
                             sk_backend *backend, saker_error *error) {
    const json_object *top = sk_checkpoint_config(checkpoint);
    const json_object *text_config = sk_json_get(top, "text_config");
    sk_binder binder = {.network = network,
                        .checkpoint = checkpoint,
                        .config = text_config ? text_config : top,
                        .layer = -1,
                        .layer_prefix = "model.layers.",
                        .weights_end = &network->weights,
                        .blocks_end = &network->blocks,
                        .error = error};
    network->backend = backend;
    const char *type = sk_config_text(&binder, top, "model_type", "");
    type = sk_config_text(&binder, binder.config, "model_type", type);
    for (size_t i = 0; i < SK_COUNT(families); i++)
        if (strcmp(type, families[i].model_type) == 0) {
            network->family = families[i].model_type;
            families[i].bind(&binder);
            sk_refuse_unbound(&binder);
            return binder.status;
        }
    if (!*type)
        sk_config_fail(&binder, SAKER_ERROR_FORMAT, "\"model_type\" is missing");
    sk_config_fail(&binder, SAKER_ERROR_UNSUPPORTED,
                   "the \"model_type\" \"%.60s\" is not supported; these are:" SK_FAMILIES(NAME),
                   type);
    return binder.status;
}
