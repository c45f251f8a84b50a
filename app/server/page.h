/* The web page: the files of app/web, under a policy that lets them reach nothing else. */
#ifndef SERVER_PAGE_H
#define SERVER_PAGE_H

#include "server/http.h"

/* These two respond with the chat page, and with the one for decisions. */
void page_index(http_exchange *exchange);
void page_decide(http_exchange *exchange);

/* Handles the paths under /web/. */
void page_file(http_exchange *exchange);

#endif
