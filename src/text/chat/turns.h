/* Turns that clients send and that a template may not provide for. All calls take the variables
 * that sk_conversation_read made, and change their messages. */
#ifndef SK_TEXT_CHAT_TURNS_H
#define SK_TEXT_CHAT_TURNS_H

#include "text/chat/chat.h"

/* Makes `developer` messages `system` ones, if the template does not know that role. Where it
 * would refuse, drop or move a system message that is not the first, those at the start are
 * joined, and later ones become the user's. Where it would refuse a first one, all do. */
saker_status sk_fit_instructions(const sk_chat_template *chosen, json_object *variables,
                                 saker_error *error);

/* Replaces the ids of calls by shorter ones, if the template insists on their length. */
saker_status sk_fit_call_ids(const sk_chat_template *chosen, json_object *variables,
                             saker_error *error);

/* Renders the conversation up to the end of its last message's content. */
saker_status sk_render_unfinished(const sk_template *compiled, json_object *variables,
                                  sk_rendered *rendered, saker_error *error);

#endif
