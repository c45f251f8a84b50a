/* OpenAI's chat completions, text completions and models. */
#ifndef SERVER_OPENAI_OPENAI_H
#define SERVER_OPENAI_OPENAI_H

#include "server/http.h"

void openai_chat(http_exchange *exchange);
void openai_complete(http_exchange *exchange);
void openai_list_models(http_exchange *exchange);
void openai_show_model(http_exchange *exchange);

void openai_write_fault(const server_fault *fault, server_text *out);

#endif
