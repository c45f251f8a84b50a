/* The binder's reading of config.json. */
#include <stdarg.h>
#include <stdio.h>

#include "model/binder.h"

static void record_config(sk_binder *binder, saker_status status) {
    const sk_attachment *config = sk_checkpoint_attachment(binder->checkpoint, "config.json");
    sk_bind_record(binder, sk_error_context(status, binder->error, "%s", config->path));
}

void sk_config_fail(sk_binder *binder, saker_status status, const char *format, ...) {
    if (!sk_bind_ok(binder))
        return;
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    record_config(binder, sk_fail(binder->error, status, "%s", message));
}

int32_t sk_config_count(sk_binder *binder, const char *key, int32_t fallback, int32_t most) {
    return sk_config_integer(binder, key, fallback, 1, most);
}

int32_t sk_config_integer(sk_binder *binder, const char *key, int32_t fallback, int32_t least,
                          int32_t most) {
    int64_t value = fallback;
    if (sk_bind_ok(binder))
        record_config(binder, sk_json_int(binder->config, key, least, most, &value, binder->error));
    if (value == SK_REQUIRED)
        sk_config_fail(binder, SAKER_ERROR_FORMAT, "\"%s\" is missing", key);
    return sk_bind_ok(binder) ? (int32_t)value : 0;
}

size_t sk_config_list(sk_binder *binder, const char *key, int32_t least, int32_t most,
                      int32_t *items, size_t count, size_t room) {
    const json_object *list = sk_json_get(binder->config, key);
    if (!list)
        return count;
    bool sound =
        json_object_is_type(list, json_type_array) && json_object_array_length(list) <= room;
    for (count = 0; sound && count < json_object_array_length(list); count++) {
        const json_object *item = json_object_array_get_idx(list, count);
        int64_t value = json_object_get_int64(item);
        sound = json_object_is_type(item, json_type_int) && value >= least && value <= most;
        items[count] = (int32_t)value;
    }
    if (!sound)
        sk_config_fail(binder, SAKER_ERROR_FORMAT,
                       "\"%s\" must be a list of at most %zu whole numbers from %d to %d", key,
                       room, least, most);
    return sound ? count : 0;
}

double sk_config_number(sk_binder *binder, const json_object *object, const char *key,
                        double fallback) {
    double value = fallback;
    if (sk_bind_ok(binder))
        record_config(binder, sk_json_number(object, key, &value, binder->error));
    if (sk_json_get(object, key) ? value <= 0 : fallback == SK_REQUIRED)
        sk_config_fail(binder, SAKER_ERROR_FORMAT, "\"%s\" must be given as a positive number",
                       key);
    return sk_bind_ok(binder) ? value : 0;
}

bool sk_config_flag(sk_binder *binder, const json_object *object, const char *key, bool fallback) {
    if (sk_bind_ok(binder))
        record_config(binder, sk_json_bool(object, key, &fallback, binder->error));
    return fallback;
}

const char *sk_config_text(sk_binder *binder, const json_object *object, const char *key,
                           const char *fallback) {
    if (sk_bind_ok(binder))
        record_config(binder, sk_json_string(object, key, &fallback, binder->error));
    return fallback;
}

float sk_config_cap(sk_binder *binder, const char *key, double fallback) {
    double cap = sk_config_number(binder, binder->config, key, fallback);
    /* The kernel's error grows with the cap. */
    if (cap != 0 && (cap < 1e-3 || cap > 1e3))
        sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED, "\"%s\" must be from 0.001 to 1000", key);
    return sk_bind_ok(binder) ? (float)cap : 0;
}

bool sk_config_is_null(const sk_binder *binder, const char *key) {
    json_object *value;
    return json_object_object_get_ex(binder->config, key, &value) && !value;
}

void sk_config_refuse(sk_binder *binder, const char *key) {
    const json_object *value = sk_json_get(binder->config, key);
    if (value && (!json_object_is_type(value, json_type_boolean) || json_object_get_boolean(value)))
        sk_config_fail(binder, SAKER_ERROR_UNSUPPORTED, "\"%s\" is not supported", key);
}
