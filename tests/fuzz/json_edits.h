/* Mutations that leave JSON well formed. Nearly all others end in json-c, which is not ours. */
#ifndef TESTS_FUZZ_JSON_EDITS_H
#define TESTS_FUZZ_JSON_EDITS_H

#include "harness.h"

/* Replaces a value, or adds a member whose name is from the target's dictionary. Returns false, and
 * appends nothing, if it finds no place for that. */
bool fuzz_edit_json(sk_bytes input, uint64_t seed, sk_buffer *edited);

#endif
