/* Tokens in requests and responses. What these return lives as long as the exchange. */
#ifndef SERVER_TOKENS_H
#define SERVER_TOKENS_H

#include "server/http.h"

/* An empty prompt to fill in. NULL after a fault. */
saker_prompt *tokens_new_prompt(http_exchange *exchange);

/* Encodes a string with SAKER_ENCODE_* `flags`; an absent one is empty. */
saker_token_span tokens_encode(http_exchange *exchange, server_field string, unsigned flags);

/* Reads a list of token ids. */
saker_token_span tokens_read(http_exchange *exchange, server_field list);

/* Records a fault in `field` if a prompt of that length leaves no room for a reply. */
void tokens_check_length(http_exchange *exchange, size_t count, const char *field);

/* The bytes of a token. Free them with text_free. A failure sets `out->failed`. */
server_text tokens_spell(const served_model *model, saker_token token, server_text *out);

/* Writes them as a JSON list of numbers. */
void tokens_write_bytes(const server_text *bytes, server_text *out);

bool tokens_is_utf8(const server_text *bytes);

#endif
