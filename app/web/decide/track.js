/* The two lanes of the race. A lane under way follows the browser's clock, marked as an estimate;
 * a finished one shows the server's own time. */

import { byId, element } from "../common/dom.js";
import { format } from "../common/format.js";

const TICK_MS = 100; /* drawing more often would take time from a model on the same machine */

export const duration = (ms) =>
  ms < 1000 ? `${format(ms, ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(ms < 10000 ? 2 : 1)} s`;

class Lane {
  #time = element("span", { class: "time" });
  #bar = element("div");
  #figures = element("ul", { class: "figures", "aria-label": "Figures" });
  #timer;
  ms = 0;

  constructor(node, figure) {
    this.idleFigure = figure;
    node.append(
      element("h3", {}, node.getAttribute("aria-label")),
      this.#time,
      element("div", { class: "meter" }, this.#bar),
      this.#figures,
    );
  }

  reset() {
    clearInterval(this.#timer);
    this.#show(0, "");
    this.describe(this.idleFigure);
  }

  start(figure) {
    const started = performance.now();
    this.reset();
    this.describe(figure);
    this.#timer = setInterval(() => {
      const ms = performance.now() - started;
      this.#show(ms, `≈ ${(ms / 1000).toFixed(1)} s`);
    }, TICK_MS);
  }

  finish(ms, ...figures) {
    clearInterval(this.#timer);
    this.#show(ms, duration(ms));
    this.describe(...figures);
  }

  describe(...figures) {
    this.#figures.replaceChildren(...figures.map((figure) => element("li", {}, figure)));
  }

  #show(ms, time) {
    this.ms = ms;
    this.#time.textContent = time;
    const longest = Math.max(parallel.ms, naive.ms) || 1;
    for (const lane of [parallel, naive]) lane.#bar.style.width = `${(100 * lane.ms) / longest}%`;
  }
}

export const parallel = new Lane(byId("parallel"), "Scores every field's choices in one pass");
export const naive = new Lane(byId("naive"), "Writes the JSON itself, as in a chat");
