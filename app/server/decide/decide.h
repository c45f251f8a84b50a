/* The handlers of the decision routes. */
#ifndef SERVER_DECIDE_DECIDE_H
#define SERVER_DECIDE_DECIDE_H

#include "server/http.h"

void decide_in_parallel(http_exchange *exchange);
void decide_naively(http_exchange *exchange);
void decide_naively_in_a_stream(http_exchange *exchange);
void decide_both_ways(http_exchange *exchange);
void decide_list_presets(http_exchange *exchange);
void decide_list_profiles(http_exchange *exchange);

void systemone_answer(http_exchange *exchange);

#endif
