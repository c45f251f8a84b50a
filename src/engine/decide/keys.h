/* What json-c would lose of a schema without a word. */
#ifndef SK_ENGINE_DECIDE_KEYS_H
#define SK_ENGINE_DECIDE_KEYS_H

#include "base/buffer.h"

/* Fails, with its path, on a key that one object has twice, or that holds a NUL. `json` has passed
 * sk_json_parse. */
saker_status sk_check_keys(sk_bytes json, saker_error *error);

#endif
