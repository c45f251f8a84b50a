/* Markdown's blocks: CommonMark's, with GitHub's tables, and without HTML or link definitions.
 *
 * A reader looks at `lines[start]`. If its kind of block begins there, it returns the block's node
 * and the line after its end. A line is read once at each depth, so time is linear. */

import { parseInline } from "./inline.js";
import { node } from "./tree.js";

const MAX_DEPTH = 12; /* of lists and quotes; deeper marks stay text */
const MAX_COLUMNS = 64;
const TAB = "    ";

const FENCE = /^( {0,3})(?:(`{3,})(?!`)([^`]*)|(~{3,})(.*))$/s;
const HEADING = /^ {0,3}(#{1,6})(?:[ \t]|$)/;
const UNDERLINE = /^ {0,3}(?:={3,}|-{3,})[ \t]*$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})(?:[-+*]|(\d{1,9})[.)])(?: {1,4}(?! )|[ \t]|$)/;
const COLUMN_RULE = /^(:?)-+(:?)$/;
const ALIGNMENTS = { "-:": "right", ":-:": "center" };

const isBlank = (line) => line.trim() === "";
const isRule = (line) =>
  /^ {0,3}[-*_]/.test(line) && /^(?:-{3,}|\*{3,}|_{3,})$/.test(line.replace(/\s/g, ""));
const indentOf = (line) => line.match(/^[ \t]*/)[0].replaceAll("\t", TAB).length;

/* Removes up to `width` columns of indentation. */
function outdent(line, width) {
  let index = 0;
  for (; width > 0 && (line[index] === " " || line[index] === "\t"); index++)
    width -= line[index] === "\t" ? TAB.length : 1;
  return " ".repeat(Math.max(-width, 0)) + line.slice(index);
}

/* The first line from `start` on that fails `test`, or the number of lines. */
function skipWhile(lines, start, test) {
  while (start < lines.length && test(lines[start], start)) start++;
  return start;
}

function interruptsParagraph(line) {
  const item = ITEM.exec(line);
  if (item && Number(item[2] ?? 1) === 1 && !isBlank(line.slice(item[0].length))) return true;
  return isBlank(line) || isRule(line) || [FENCE, HEADING, QUOTE].some((start) => start.test(line));
}

/* A paragraph in a list or a quote may go on in a line that lacks the indentation or the mark. */
const continuesLazily = (line, previous) =>
  !interruptsParagraph(line) && !ITEM.test(line) && !isBlank(previous) && !FENCE.test(previous);

const codeBlock = (lines, language) => node("pre", [lines.join("\n")], { language });

function readFence(lines, start) {
  const match = FENCE.exec(lines[start]);
  if (!match) return null;
  const fence = match[2] ?? match[4];
  const closes = (line) =>
    indentOf(line) < TAB.length && line.trim().startsWith(fence) && /^(?:`+|~+)$/.test(line.trim());
  const end = skipWhile(lines, start + 1, (line) => !closes(line));
  const code = lines.slice(start + 1, end).map((line) => outdent(line, match[1].length));
  return [codeBlock(code, (match[3] ?? match[5]).trim().split(/\s/, 1)[0]), end + 1];
}

function readIndentedCode(lines, start) {
  if (indentOf(lines[start]) < TAB.length) return null;
  let end = skipWhile(lines, start, (line) => isBlank(line) || indentOf(line) >= TAB.length);
  while (isBlank(lines[end - 1])) end--;
  return [
    codeBlock(
      lines.slice(start, end).map((line) => outdent(line, TAB.length)),
      "",
    ),
    end,
  ];
}

function readHeading(lines, start) {
  const match = HEADING.exec(lines[start]);
  if (!match) return null;
  const text = lines[start]
    .slice(match[0].length)
    .trim()
    .replace(/(?:^| )#+$/, "")
    .trimEnd();
  return [node(`h${match[1].length}`, parseInline(text)), start + 1];
}

const readRule = (lines, start) => (isRule(lines[start]) ? [node("hr"), start + 1] : null);

const parseNodes = (lines, depth) => parseBlocks(lines, depth).map((block) => block.node);

function readQuote(lines, start, depth) {
  if (depth >= MAX_DEPTH || !QUOTE.test(lines[start])) return null;
  const unquote = (line) => line.replace(QUOTE, "");
  const belongs = (line, index) =>
    QUOTE.test(line) || continuesLazily(line, unquote(lines[index - 1]));
  const end = skipWhile(lines, start, belongs);
  return [node("blockquote", parseNodes(lines.slice(start, end).map(unquote), depth + 1)), end];
}

/* Two columns of indentation keep a line in its item even under `1. `, as models often write. */
function readItem(lines, start, [marker, indent], depth) {
  const inner = [lines[start].slice(marker.length)];
  let end = start + 1;
  for (; end < lines.length; end++) {
    const line = lines[end];
    const indented = indentOf(line) >= indent.length + 2;
    if (!indented && !isBlank(line) && !continuesLazily(line, inner.at(-1))) break;
    inner.push(outdent(line, marker.length));
  }
  return [node("li", parseNodes(inner, depth + 1)), end];
}

function readList(lines, start, depth) {
  const first = ITEM.exec(lines[start]);
  if (depth >= MAX_DEPTH || !first) return null;
  const list = first[2] ? node("ol", [], { start: String(Number(first[2])) }) : node("ul");
  let end = start;
  while (end < lines.length && !isRule(lines[end])) {
    const match = ITEM.exec(lines[end]);
    if (!match || !match[2] !== !first[2]) break;
    const [item, next] = readItem(lines, end, match, depth);
    list.children.push(item);
    end = next;
  }
  return [list, end];
}

function splitCells(line) {
  const cells = line.trim().split(/(?<!\\)\|/);
  if (cells[0] === "") cells.shift();
  if (cells.at(-1) === "") cells.pop();
  return cells.map((cell) => cell.trim().replaceAll("\\|", "|"));
}

/* Each column's alignment, or null unless a table begins here. */
function readColumns(lines, start) {
  if (!lines[start].includes("|") || !lines[start + 1]?.includes("|")) return null;
  const rules = splitCells(lines[start + 1]).map((cell) => COLUMN_RULE.exec(cell));
  if (rules.length === 0 || rules.length > MAX_COLUMNS || rules.includes(null)) return null;
  if (rules.length !== splitCells(lines[start]).length) return null;
  return rules.map(([, left, right]) => ALIGNMENTS[`${left}-${right}`] ?? "left");
}

function readTable(lines, start) {
  const columns = readColumns(lines, start);
  if (!columns) return null;
  const row = (tag, line) => {
    const cells = splitCells(line).slice(0, columns.length);
    return node(
      "tr",
      cells.map((cell, i) => node(tag, parseInline(cell), { class: columns[i] })),
    );
  };
  const end = skipWhile(
    lines,
    start + 2,
    (line) => line.includes("|") && !interruptsParagraph(line),
  );
  const head = node("thead", [row("th", lines[start])]);
  const body = node(
    "tbody",
    lines.slice(start + 2, end).map((line) => row("td", line)),
  );
  return [node("div", [node("table", [head, body])], { class: "table", tabindex: "0" }), end];
}

function readParagraph(lines, start) {
  const belongs = (line, index) =>
    !interruptsParagraph(line) && !UNDERLINE.test(line) && !readColumns(lines, index);
  const end = skipWhile(lines, start + 1, belongs);
  const children = parseInline(
    lines
      .slice(start, end)
      .map((line) => line.trim())
      .join("\n"),
  );
  if (!UNDERLINE.test(lines[end] ?? "")) return [node("p", children), end];
  return [node(lines[end].includes("=") ? "h1" : "h2", children), end + 1];
}

const READERS = [
  readIndentedCode,
  readFence,
  readHeading,
  readRule,
  readQuote,
  readList,
  readTable,
  readParagraph,
];

/* Returns each block's `node`, and the `line` on which it begins. */
export function parseBlocks(lines, depth = 0) {
  const blocks = [];
  for (let line = skipWhile(lines, 0, isBlank); line < lines.length; ) {
    let found = null;
    for (const read of READERS) found ??= read(lines, line, depth);
    blocks.push({ node: found[0], line });
    line = skipWhile(lines, found[1], isBlank);
  }
  return blocks;
}
