/* Which tokens steer a model, and so must not come from the text of a message. */
#ifndef SK_TEXT_TOKENIZER_CONTROL_H
#define SK_TEXT_TOKENIZER_CONTROL_H

#include "text/tokenizer/image.h"

/* True for a special token, and for any other added token that is spelled like chat markup. */
bool sk_is_control_token(const sk_image *image, saker_token token);

#endif
