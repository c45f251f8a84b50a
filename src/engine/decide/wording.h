/* What the model is told, and how it is taken to answer. */
#ifndef SK_ENGINE_DECIDE_WORDING_H
#define SK_ENGINE_DECIDE_WORDING_H

#include "engine/decide/frame.h"
#include "engine/decide/schema.h"

#define SK_REPLY_START "{"

/* The prompt that lists the schema, and ends with SK_REPLY_START. */
saker_status sk_schema_frame(saker_model *model, const saker_schema *schema, sk_frame **frame,
                             saker_error *error);

/* How a reply goes on whose first member is this field with this choice. */
void sk_write_member(sk_buffer *reply, const saker_schema *schema, const sk_field *field,
                     size_t choice);

#endif
