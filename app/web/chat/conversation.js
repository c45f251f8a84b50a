/* The conversation, as the browser keeps it: a list of exchanges.
 *
 * An exchange is { question, reply }. A reply has `content` and `reasoning`; once it has ended,
 * `finish` ("stop", "length", or this page's "stopped" or "failed"); and the server's `usage`,
 * `timings` and `x_rushd`, as `pipeline`, if it got as far as sending them. */

import { showError } from "../common/notices.js";
import { Stored } from "../common/storage.js";

const stored = new Stored("localStorage", "conversation.1");

export const newExchange = (question) => ({ question, reply: { content: "", reasoning: "" } });

export const hasText = (reply) => reply.content !== "" || reply.reasoning !== "";

function isExchange(value) {
  const { content, reasoning, finish } = value?.reply ?? {};
  return [value?.question, content, reasoning, finish].every((text) => typeof text === "string");
}

export function loadConversation() {
  const value = stored.read();
  return Array.isArray(value) ? value.filter(isExchange) : [];
}

export function saveConversation(exchanges) {
  if (!stored.write(exchanges))
    showError("The browser cannot store this conversation, so a reload will lose its end.");
}

export const watchConversation = (onChange) => stored.watch(onChange);

/* The messages that ask for the last exchange's reply. */
export function toMessages(system, exchanges) {
  const turns = exchanges.flatMap(({ question, reply }) => [
    { role: "user", content: question },
    { role: "assistant", content: reply.content, reasoning_content: reply.reasoning || undefined },
  ]);
  return [...(system ? [{ role: "system", content: system }] : []), ...turns.slice(0, -1)];
}
