/* Anthropic's Messages API. */
#ifndef SERVER_ANTHROPIC_ANTHROPIC_H
#define SERVER_ANTHROPIC_ANTHROPIC_H

#include "server/http.h"

void anthropic_create_message(http_exchange *exchange);
void anthropic_count_tokens(http_exchange *exchange);
void anthropic_write_fault(const server_fault *fault, server_text *out);

#endif
