/* Images, files and sound, which a model of text cannot take. */
#ifndef SERVER_MEDIA_H
#define SERVER_MEDIA_H

#include "server/http.h"

/* If a part of a message is such a thing, gives the words that tell the model of its absence;
 * otherwise NULL. An agent sends its whole history each time, so a refusal would end its session.
 * Only in a question, which is a last message of the user's own, is the part a fault. */
const char *media_stand_in(http_exchange *exchange, server_field part, bool in_question);

#endif
