/* Calls to the server. Each failure is an Error whose message suits the user. Paths are relative,
 * so that the page also works under a proxy's prefix. */

import { askForKey, keyHeaders } from "./key.js";

async function describeFailure(response) {
  const body = await response.json().catch(() => null);
  return body?.error?.message ?? `The server answered with status ${response.status}.`;
}

async function call(path, options = {}) {
  for (;;) {
    const headers = { ...options.headers, ...keyHeaders() };
    const response = await fetch(path, { ...options, headers }).catch((cause) => {
      throw new Error("The server cannot be reached.", { cause });
    });
    if (response.ok) return response;
    if (response.status !== 401 || !(await askForKey()))
      throw new Error(await describeFailure(response));
  }
}

export async function getJson(path) {
  return (await call(path)).json();
}

/* A body that is a string is JSON already. */
function post(path, body, signal) {
  const json = typeof body === "string" ? body : JSON.stringify(body);
  const headers = { "Content-Type": "application/json" };
  return call(path, { method: "POST", headers, body: json, signal });
}

function reportLoss(cause) {
  throw new Error("The connection to the server was lost.", { cause });
}

export async function postJson(path, body, signal) {
  return (await post(path, body, signal)).json().catch(reportLoss);
}

async function* readLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { value, done } = await reader.read().catch(reportLoss);
    if (done) return;
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    yield* lines;
  }
}

/* Yields the JSON value of each server-sent event. */
export async function* postForEvents(path, body, signal) {
  const response = await post(path, body, signal);
  for await (const line of readLines(response)) {
    const data = line.startsWith("data:") ? line.slice("data:".length).trim() : "";
    if (!data || data === "[DONE]") continue;
    const event = JSON.parse(data);
    if (event.error) throw new Error(event.error.message);
    yield event;
  }
}
