/* The arguments of a call that the model made. */
#ifndef SERVER_ARGUMENTS_H
#define SERVER_ARGUMENTS_H

#include "server/reply.h"

/* NULL if the call was cut short. Release the result with json_object_put. A lack of memory marks
 * `out`, where they were to be written, as failed. */
json_object *arguments_parse(const reply_call *call, server_text *out);

#endif
