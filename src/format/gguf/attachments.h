/* What a GGUF file's metadata says, as the files that a model's folder would hold. */
#ifndef SK_FORMAT_GGUF_ATTACHMENTS_H
#define SK_FORMAT_GGUF_ATTACHMENTS_H

#include "format/gguf/names.h"

/* Attaches the tokenizer, its special tokens and templates, and the end ids, if there are any.
 * `identity` changes whenever the file does. */
saker_status sk_gguf_attach_text(sk_checkpoint *checkpoint, const sk_gguf_header *header,
                                 uint64_t identity, saker_error *error);

/* Attaches config.json. The tensors must be sorted, since it tells which of them exist. */
saker_status sk_gguf_attach_config(sk_checkpoint *checkpoint, const sk_gguf_header *header,
                                   const sk_gguf_naming *naming, saker_error *error);

#endif
