/* Streams one reply from the server. */

import { postForEvents } from "../common/api.js";

/* Fills in `reply` as it arrives, and calls `onText` after each piece of it. Returns why it ended. */
export async function streamReply(request, reply, signal, onText) {
  const body = { ...request, stream: true, stream_options: { include_usage: true } };
  let finish = null;
  for await (const chunk of postForEvents("v1/chat/completions", body, signal)) {
    signal.throwIfAborted();
    const choice = chunk.choices[0];
    const { content, reasoning_content: reasoning } = choice?.delta ?? {};
    reply.content += content ?? "";
    reply.reasoning += reasoning ?? "";
    reply.usage = chunk.usage ?? reply.usage;
    reply.timings = chunk.timings ?? reply.timings;
    reply.pipeline = chunk.x_rushd ?? reply.pipeline;
    finish ??= choice?.finish_reason;
    if (content || reasoning) onText();
  }
  if (!finish) throw new Error("The connection closed before the reply was complete.");
  return finish;
}
