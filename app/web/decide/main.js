/* The page for decisions: what each of the user's actions does. */

import { getJson } from "../common/api.js";
import { byId, drawIcons } from "../common/dom.js";
import { modelId } from "../common/model.js";
import { announce, clearNotice, showError } from "../common/notices.js";
import { offerPresets, offerProfiles, requestBodies } from "./editor.js";
import { race } from "./race.js";
import { naive, parallel } from "./track.js";

const INVITATION = {
  verdict: "Two ways to fill a schema",
  remark: "They run one after the other, on the same model and prompt, and the server times them.",
};

let controller = null; /* set while a race is under way */

function showOutcome({ verdict, remark }) {
  byId("verdict").textContent = verdict;
  byId("remark").textContent = remark;
}

function showBusy(busy) {
  const [shown, hidden] = (busy ? ["stop", "race"] : ["race", "stop"]).map(byId);
  const hadFocus = document.activeElement === hidden;
  shown.hidden = false;
  hidden.hidden = true;
  if (hadFocus) shown.focus({ preventScroll: true });
  byId("results").setAttribute("aria-busy", busy);
}

async function start() {
  controller = new AbortController();
  clearNotice();
  showOutcome(INVITATION);
  showBusy(true);
  announce("Racing.");
  byId("parallel").parentElement.scrollIntoView({ block: "nearest" });
  try {
    const outcome = await race(requestBodies(), controller.signal);
    showOutcome(outcome);
    announce(`${outcome.verdict}. ${outcome.remark}`);
  } catch (error) {
    if (!controller.signal.aborted) {
      showError(error.message);
      byId("notices").scrollIntoView({ block: "nearest" });
    }
  }
  controller = null;
  showBusy(false);
}

const stop = () => controller?.abort();

byId("editor").addEventListener("submit", (event) => {
  event.preventDefault();
  if (!controller) start();
});
byId("stop").addEventListener("click", stop);
addEventListener("keydown", (event) => {
  if (event.isComposing || event.target.closest("dialog")) return;
  if (event.key === "Escape") stop();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("editor").requestSubmit();
});

drawIcons();
showOutcome(INVITATION);
parallel.reset();
naive.reset();
/* One after the other, so that a key is asked for once. */
modelId()
  .then(() => getJson("api/presets"))
  .then(offerPresets)
  .then(() => getJson("api/profiles"))
  .then(offerProfiles)
  .catch((error) => showError(error.message));
