/* What stands behind the public saker_tokenizer: a checkpoint's tokenizer, template and special
 * tokens. */
#ifndef SK_TEXT_TEXT_H
#define SK_TEXT_TEXT_H

#include "saker/tokenizer.h"

#include "format/checkpoint.h"
#include "text/chat/chat.h"
#include "text/tokenizer/tokenizer.h"

/* Borrows the checkpoint, which must outlive the result; free that with saker_tokenizer_free.
 * An attached tokenizer.json comes before a stored image, and is built through the cache. */
saker_status sk_text_open(const sk_checkpoint *checkpoint, saker_tokenizer **text,
                          saker_error *error);

const sk_tokenizer *sk_text_tokenizer(const saker_tokenizer *text);
const sk_chat *sk_text_chat(const saker_tokenizer *text);
sk_bytes sk_text_image(const saker_tokenizer *text);

/* Encodes a text, and takes over both of its buffers. Without flags, no byte is literal. */
saker_status sk_prompt_finish(const saker_tokenizer *tokenizer, sk_rendered *source,
                              bool add_special, saker_prompt *prompt, saker_error *error);

#endif
