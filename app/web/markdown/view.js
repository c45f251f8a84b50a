/* Shows Markdown that grows. Only the last blocks are parsed again, and only what changed in them
 * is touched, so a selection, the focus and a scrolled code block all stay as they are. */

import { copyButton } from "../common/copy.js";
import { element } from "../common/dom.js";
import { parseBlocks } from "./blocks.js";

/* More text can change the last block, or join it to the one before. */
const OPEN_BLOCKS = 2;

function createCodeBlock(language) {
  const code = element("code");
  const copy = copyButton("Copy code", () => code.textContent);
  const caption = element("figcaption", {}, element("span", {}, language), copy);
  return element("figure", { class: "code" }, caption, element("pre", { tabindex: "0" }, code));
}

/* The element that holds a node's children. */
const contentOf = (dom, node) => (node.tag === "pre" ? dom.lastChild.firstChild : dom);

function create(node) {
  if (typeof node === "string") return document.createTextNode(node);
  const dom =
    node.tag === "pre"
      ? createCodeBlock(node.attributes.language)
      : element(node.tag, node.attributes);
  for (const child of node.children) contentOf(dom, node).append(create(child));
  return dom;
}

const sameElement = (one, other) =>
  one.tag === other.tag &&
  Object.entries(one.attributes).every(([name, value]) => other.attributes[name] === value);

function patch(dom, before, after) {
  if (before === after) return;
  if (typeof before === "string" && typeof after === "string" && after.startsWith(before)) {
    dom.appendData(after.slice(before.length));
  } else if (typeof before !== "string" && sameElement(before, after)) {
    const parent = contentOf(dom, after);
    patchRun(parent, parent.firstChild, before.children, after.children);
  } else {
    dom.replaceWith(create(after));
  }
}

/* Makes the children of `parent` from `dom` on, which show the nodes `before`, show `after`. */
function patchRun(parent, dom, before, after) {
  for (let i = 0; i < Math.max(before.length, after.length); i++) {
    const next = dom?.nextSibling;
    if (i >= before.length) parent.append(create(after[i]));
    else if (i >= after.length) dom.remove();
    else patch(dom, before[i], after[i]);
    dom = next;
  }
}

export class MarkdownView {
  element = element("div", { class: "markdown", dir: "auto" });
  #length = 0; /* of the text that is shown */
  #openText = "";
  #openNodes = [];

  /* `text` begins with that of the call before. */
  show(text) {
    if (text.length === this.#length) return;
    const lines = (this.#openText + text.slice(this.#length)).split(/\r?\n/);
    const blocks = parseBlocks(lines);
    const first = this.element.children[this.element.childElementCount - this.#openNodes.length];
    patchRun(
      this.element,
      first,
      this.#openNodes,
      blocks.map((block) => block.node),
    );

    const open = blocks.slice(-OPEN_BLOCKS);
    this.#length = text.length;
    this.#openText = lines.slice(open[0]?.line).join("\n");
    this.#openNodes = open.map((block) => block.node);
  }
}
