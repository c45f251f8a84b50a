/* Shows one exchange: the question, the folded reasoning, the reply and its figures. */

import { copyButton } from "../common/copy.js";
import { element, icon, iconButton } from "../common/dom.js";
import { MarkdownView } from "../markdown/view.js";
import { finalFigures, pipelineFigures } from "./figures.js";

function list(parent, figures) {
  parent.replaceChildren(...figures.map((figure) => element("li", {}, figure)));
}

export class ExchangeView {
  #reply;
  #reasoning = new MarkdownView();
  #content = new MarkdownView();
  #foldLabel = element("span");
  #fold = element("details", { class: "reasoning" });
  #figures = element("ul", { class: "figures", "aria-label": "Figures" });
  #pipeline = element("ul", { class: "figures pipeline", "aria-label": "Pipeline" });
  #answer = element("article", { class: "answer", "aria-label": "Reply" });

  constructor({ question, reply }, onRegenerate) {
    const copy = copyButton("Copy reply", () => reply.content);
    const again = iconButton("again", "Regenerate", onRegenerate);
    again.classList.add("regenerate");
    this.#reply = reply;
    this.#fold.append(
      element("summary", {}, icon("chevron"), this.#foldLabel),
      this.#reasoning.element,
    );
    this.#answer.append(
      this.#fold,
      this.#content.element,
      this.#pipeline,
      element("footer", {}, copy, again, this.#figures),
    );

    const asked = element(
      "article",
      { class: "question", "aria-label": "You", dir: "auto" },
      question,
    );
    this.element = element("div", { class: "exchange" }, asked, this.#answer);
    this.update();
  }

  /* The reply as it reads, without Markdown's marks. */
  get spokenText() {
    return this.#content.element.innerText;
  }

  update(liveFigures = []) {
    const { content, reasoning, finish } = this.#reply;
    const figures = finish ? finalFigures(this.#reply) : liveFigures;
    this.#answer.setAttribute("aria-busy", !finish);
    this.#fold.hidden = reasoning === "";
    this.#foldLabel.textContent = finish || content ? "Reasoning" : "Thinking…";
    this.#reasoning.show(reasoning);
    this.#content.show(content);
    list(this.#figures, figures);
    list(this.#pipeline, pipelineFigures(this.#reply));
  }
}
