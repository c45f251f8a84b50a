/* Markdown inside a line: emphasis, code, links and escapes. One pass that never looks back further
 * than a short stack of open marks, so time is linear and nesting is bounded. */

import { node } from "./tree.js";

const MAX_OPEN_MARKS = 16; /* an older one becomes text */
const MAX_MARK_LENGTH = 3;

const SPECIAL = /[\\`*_~[\]<&\n]|!\[|\bhttps?:\/\//g;
const ESCAPE = /\\([!-/:-@[-`{-~\n])/y;
const RUN = /`+|\*+|_+|~+/y;
const TARGET = /\( ?(?:<([^<>\n]*)>|((?:[^\s()]|\([^\s()]*\)){0,4096}))(?: "[^"\n]*")? ?\)/y;
const ANGLE_LINK = /<((?:https?:\/\/|mailto:)[^\s<>]+)>/y;
const BARE_LINK = /https?:\/\/(?:[^\s<>()[\]`"]|\([^\s<>()]*\)){1,4096}/y;
const LINE_BREAK = /\n|<br ?\/?>/iy;
const ENTITY = /&(?:#(\d{1,7})|#x([\da-f]{1,6})|(amp|lt|gt|quot|apos|nbsp));/iy;
const NAMED_ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" };
const SAFE_ADDRESS = /^(?:https?:\/\/|mailto:)/i;

const isSpace = (character) => character === undefined || /\s/.test(character);
const isPunctuation = (character) => /[\p{P}\p{S}]/u.test(character ?? "");

/* Whether a mark between these two characters is attached to the `inner` one. */
const clingsTo = (inner, outer) =>
  !isSpace(inner) && (!isPunctuation(inner) || isSpace(outer) || isPunctuation(outer));

/* CommonMark's rule of three, which keeps `*a**b**c*` nested. */
function canPair(opener, closer) {
  if (opener.mark !== closer.mark) return false;
  const ambiguous = opener.closes || closer.opens;
  return !ambiguous || (opener.length + closer.length) % 3 !== 0 || opener.length === 3;
}

/* Joins neighbouring strings, and drops empty ones. */
function tidy(nodes) {
  const joined = [];
  for (const each of nodes) {
    if (typeof each === "string" && typeof joined.at(-1) === "string")
      joined.push(joined.pop() + each);
    else if (each) joined.push(each);
  }
  return joined;
}

const withoutLinks = (nodes) =>
  nodes.flatMap((each) => {
    if (typeof each === "string") return each;
    return each.tag === "a" ? each.children : node(each.tag, tidy(withoutLinks(each.children)));
  });

/* The tooltip always shows where a link leads, whatever title the text gives it. */
const link = (href, children) =>
  node("a", children, { href, title: href, target: "_blank", rel: "noopener noreferrer" });

/* For each run of backticks, where the next one of the same length starts. */
function pairBackticks(text) {
  const next = new Map();
  const latest = new Map();
  for (const { 0: run, index } of text.matchAll(/`+/g)) {
    if (latest.has(run.length)) next.set(latest.get(run.length), index);
    latest.set(run.length, index);
  }
  return next;
}

class InlineParser {
  position = 0;
  nodes = [];
  open = []; /* marks that wait for a partner; each is text in `nodes`, at its `index` */

  constructor(text) {
    this.text = text;
    this.nextBackticks = pairBackticks(text);
  }

  parse() {
    for (;;) {
      SPECIAL.lastIndex = this.position;
      const found = SPECIAL.exec(this.text);
      this.nodes.push(this.text.slice(this.position, found?.index));
      if (!found) return tidy(this.nodes);
      this.position = found.index;
      this.readSpecial(found[0]);
      if (this.position === found.index) this.nodes.push(this.text[this.position++]);
    }
  }

  /* Leaves the position as it is where the characters turn out to be plain text. */
  readSpecial(start) {
    switch (start) {
      case "\\":
        return this.replace(ESCAPE, ([, escaped]) => (escaped === "\n" ? node("br") : escaped));
      case "&":
        return this.replace(ENTITY, decodeEntity);
      case "\n":
      case "<":
        return (
          this.replace(LINE_BREAK, () => node("br")) ||
          this.replace(ANGLE_LINK, ([, address]) => link(address, [address]))
        );
      case "`":
        return this.readCode();
      case "*":
      case "_":
      case "~":
        return this.readEmphasis(start);
      case "[":
      case "![":
        this.position += start.length;
        return this.pushMark({ mark: "[" }, start);
      case "]":
        return this.closeLink();
      default:
        return this.readBareLink();
    }
  }

  take(pattern) {
    pattern.lastIndex = this.position;
    const match = pattern.exec(this.text);
    if (match) this.position = pattern.lastIndex;
    return match;
  }

  replace(pattern, toNode) {
    const match = this.take(pattern);
    if (match) this.nodes.push(toNode(match));
    return match !== null;
  }

  pushMark(mark, text) {
    if (this.open.length === MAX_OPEN_MARKS) this.open.shift();
    this.open.push({ ...mark, index: this.nodes.length });
    this.nodes.push(text);
  }

  readCode() {
    const end = this.nextBackticks.get(this.position);
    const [run] = this.take(RUN);
    if (end === undefined) return void this.nodes.push(run);
    const code = this.text.slice(this.position, end).replaceAll("\n", " ");
    const padded = code.startsWith(" ") && code.endsWith(" ") && code.trim() !== "";
    this.nodes.push(node("code", [padded ? code.slice(1, -1) : code]));
    this.position = end + run.length;
  }

  readEmphasis(mark) {
    const before = this.text[this.position - 1];
    let [run] = this.take(RUN);
    const after = this.text[this.position];
    if (mark === "~" ? run.length !== 2 : run.length > MAX_MARK_LENGTH)
      return void this.nodes.push(run);

    const [starts, ends] = [clingsTo(after, before), clingsTo(before, after)];
    const opens = starts && (mark !== "_" || !ends || isPunctuation(before));
    const closes = ends && (mark !== "_" || !starts || isPunctuation(after));
    const current = { mark, opens, closes, length: run.length };
    if (closes) run = this.closeEmphasis(current, run);
    if (opens && run) this.pushMark(current, run);
    else this.nodes.push(run);
  }

  /* Returns the part of `run` that found no partner. */
  closeEmphasis(closer, run) {
    while (run) {
      const depth = this.open.findLastIndex((opener) => canPair(opener, closer));
      if (depth < 0) break;
      const { index } = this.open[depth];
      const used = Math.min(this.nodes[index].length, run.length, 2);
      const tag = closer.mark === "~" ? "s" : used === 2 ? "strong" : "em";
      this.nodes[index] = this.nodes[index].slice(used);
      this.nodes.push(node(tag, tidy(this.nodes.splice(index + 1))));
      this.open.length = this.nodes[index] ? depth + 1 : depth;
      run = run.slice(used);
    }
    return run;
  }

  /* An image becomes a link to it: fetching it would tell its host what the model wrote. */
  closeLink() {
    const depth = this.open.findLastIndex(({ mark }) => mark === "[");
    if (depth < 0) return;
    const [{ index }] = this.open.splice(depth, 1);
    const start = this.position++;
    const target = this.take(TARGET);
    const address = target?.[1] ?? target?.[2] ?? "";
    if (!SAFE_ADDRESS.test(address)) return void (this.position = start);
    const label = tidy(withoutLinks(this.nodes.splice(index).slice(1)));
    this.nodes.push(link(address, label.length ? label : [address]));
    this.open.length = depth;
  }

  readBareLink() {
    const match = this.take(BARE_LINK);
    if (!match) return;
    while (".,:;!?*_~'".includes(this.text[this.position - 1])) this.position--;
    const address = this.text.slice(match.index, this.position);
    this.nodes.push(link(address, [address]));
  }
}

function decodeEntity([, decimal, hexadecimal, name]) {
  if (name) return NAMED_ENTITIES[name.toLowerCase()];
  const code = decimal ? Number(decimal) : parseInt(hexadecimal, 16);
  const valid = code > 0 && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return valid ? String.fromCodePoint(code) : "\ufffd";
}

export const parseInline = (text) => new InlineParser(text).parse();
