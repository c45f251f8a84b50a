/* The short facts under a reply. */

import { counted, format, rate } from "../common/format.js";

const ENDINGS = { length: "Reached the token limit", stopped: "Stopped", failed: "Broken off" };

/* The speed of a reply under way. A piece of the stream is nearly always one token, but only the
 * server knows, so this is shown as an estimate. */
export class Speedometer {
  #pieces = 0;
  #first = 0;
  #latest = 0;

  count() {
    this.#latest = performance.now();
    if (this.#pieces++ === 0) this.#first = this.#latest;
  }

  figures() {
    const seconds = (this.#latest - this.#first) / 1000;
    return seconds > 0.2 ? [`≈ ${rate((this.#pieces - 1) / seconds)}`] : [];
  }
}

const ROUTES = { named: "as asked", kept: "kept", default: "by default" };

/* Who answered and how, or nothing if the server has neither experts nor early exit. */
export function pipelineFigures({ pipeline }) {
  const { expert, probability, route, mode, nci, saved_layers: saved } = pipeline ?? {};
  if (!expert && typeof nci !== "number") return [];
  return [
    expert && `Expert: ${expert}${ROUTES[route] ? ` (${ROUTES[route]})` : ""}`,
    typeof probability === "number" && `${format(probability * 100)}% likely`,
    mode === "early" ? "Early exit" : "Full depth",
    typeof nci === "number" && `NCI ${format(nci, 3)}`,
    saved < 0 ? counted(-saved, "extra layer") : `${counted(saved, "layer")} saved`,
  ].filter(Boolean);
}

/* What the server counted and timed. */
export function finalFigures({ finish, usage, timings }) {
  const cached = usage?.prompt_tokens_details?.cached_tokens ?? 0;
  return [
    ENDINGS[finish],
    timings?.predicted_per_second && rate(timings.predicted_per_second),
    usage && counted(usage.completion_tokens, "token"),
    usage && `${format(usage.prompt_tokens)} in prompt (${format(cached)} cached)`,
    timings && `${format(timings.prompt_ms / 1000, 2)} s prefill`,
  ].filter(Boolean);
}
