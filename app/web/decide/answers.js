/* Shows what each mode made of the text. */

import { copyButton } from "../common/copy.js";
import { byId, element } from "../common/dom.js";
import { format } from "../common/format.js";

let decided = null;

/* Rounding never makes a probability look certain or impossible. */
function percent(probability) {
  if (probability > 0 && probability < 0.005) return "<1%";
  if (probability < 1 && probability >= 0.995) return ">99%";
  return `${format(100 * probability)}%`;
}

/* A long name may break after any of its underscores. */
function label(kind, text) {
  const parts = String(text).split(/(?<=_)/);
  const breakable = parts.flatMap((part) => [part, element("wbr")]);
  return element("span", { class: kind, dir: "auto" }, ...breakable);
}

function cells(choice, probability) {
  const bar = element("div");
  bar.style.width = `${100 * probability}%`;
  return [
    label("choice", choice),
    element("div", { class: "meter" }, bar),
    element("span", { class: "percent" }, percent(probability)),
  ];
}

function fieldView([name, field]) {
  const answer = cells(field.value, field.confidence);
  const summary = element("summary", {}, label("name", name), ...answer);
  const choices = field.top_choices.map(({ choice, probability }) =>
    element("li", {}, ...cells(choice, probability)),
  );
  return element("details", {}, summary, element("ul", {}, ...choices));
}

export function clearAnswers() {
  byId("answers").hidden = byId("written").hidden = true;
  for (const id of ["fields", "flaws", "raw-text"]) byId(id).replaceChildren();
}

export function showDecision(result) {
  decided = result;
  byId("fields").replaceChildren(...Object.entries(result.field_telemetry).map(fieldView));
  byId("raw").hidden = result.has_calibrated_probabilities;
  byId("calibrated").hidden = !result.has_calibrated_probabilities;
  byId("answers").hidden = false;
}

export function showWritten(text) {
  byId("raw-text").textContent = text;
  byId("written").hidden = false;
}

export function showReport(report) {
  const listed = (label, items) => items.length > 0 && `${label}: ${items.join(", ")}`;
  const flaws = report.is_valid_json
    ? [listed("Missing", report.missing_keys), listed("Not a choice", report.invalid_enums)]
    : [report.parse_error];
  byId("flaws").replaceChildren(...flaws.filter(Boolean).map((flaw) => element("li", {}, flaw)));
  showWritten(report.raw_text);
}

/* In how many fields the two modes gave the same value. */
export function countAgreements(report) {
  const agrees = ([name, { value }]) => report.parsed_json?.[name] === value;
  return Object.entries(decided.parsed_json).filter(agrees).length;
}

byId("answers-title").after(copyButton("Copy result", () => JSON.stringify(decided, null, 2)));
byId("written-title").after(copyButton("Copy text", () => byId("raw-text").textContent));
