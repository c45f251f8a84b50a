/* One race. The modes run one after the other, since together they would slow each other down. */

import { postForEvents, postJson } from "../common/api.js";
import { counted, format, rate } from "../common/format.js";
import * as answers from "./answers.js";
import { duration, naive, parallel } from "./track.js";

/* A new schema is read once for both modes, so the first run that meets it does not count. */
async function runParallel(body, signal) {
  parallel.start("Deciding…");
  let result = await postJson("api/run-parallel", body, signal);
  const untimed = [];
  if (result.cached_tokens === 0) {
    untimed.push(`${duration(result.elapsed_ms)} at first, before the schema was cached`);
    parallel.start("Again, now that the schema is cached…");
    result = await postJson("api/run-parallel", body, signal);
  }
  const steps = counted(result.sequential_forward_passes, "step");
  parallel.finish(result.elapsed_ms, steps, counted(result.num_fields, "field"), ...untimed);
  answers.showDecision(result);
  return result;
}

/* A profile has a prompt of its own, so its run has not cached that of the naive mode. */
async function cacheSchema(body, signal) {
  naive.start("Reading the schema…");
  await postJson("api/run-parallel", body, signal);
}

async function runNaive(body, signal) {
  naive.start("Reading the text…");
  for await (const event of postForEvents("api/stream-naive", body, signal)) {
    signal.throwIfAborted();
    if (event.type === "token") {
      naive.describe(counted(event.token_count, "token"));
      answers.showWritten(event.accumulated);
    } else if (event.type === "done") {
      const { result } = event;
      const steps = counted(result.sequential_forward_passes, "step");
      naive.finish(result.elapsed_ms, steps, rate(result.tokens_per_second));
      answers.showReport(result);
      return result;
    }
  }
  throw new Error("The connection closed before the reply was complete.");
}

function judge(decision, report) {
  const ratio = report.elapsed_ms / decision.elapsed_ms;
  const times = `${format(Math.max(ratio, 1 / ratio), 1)}× ${ratio < 1 ? "slower" : "faster"}`;
  const agreed = `${answers.countAgreements(report)} of ${counted(decision.num_fields, "field")}`;
  if (!report.schema_match)
    return {
      verdict: "Only one reply fits the schema",
      remark: `All at once was ${times}, but the other's time is not that of a full answer.`,
    };
  return {
    verdict: `All at once was ${times}`,
    remark: `Both replies fit the schema, and they agree in ${agreed}.`,
  };
}

/* Resolves to a verdict and a remark. A lane that does not finish shows no time. */
export async function race({ plain, chosen }, signal) {
  let running = parallel;
  answers.clearAnswers();
  naive.reset();
  try {
    const decision = await runParallel(chosen, signal);
    running = naive;
    if (chosen !== plain) await cacheSchema(plain, signal);
    return judge(decision, await runNaive(plain, signal));
  } catch (error) {
    running.reset();
    running.describe(signal.aborted ? "Stopped" : "Broken off");
    throw error;
  }
}
