/* The text and the schema, and the presets that fill them. The server alone judges a schema. */

import { byId, element } from "../common/dom.js";
import { counted } from "../common/format.js";
import { clearNotice, showOffer } from "../common/notices.js";
import { Stored } from "../common/storage.js";

const stored = new Stored("localStorage", "decision.1");
const [text, schema] = [byId("text"), byId("schema")];
let presets = []; /* each has its `button` and its `draft` */

const readDraft = () => ({ text: text.value, schema: schema.value });
const isShown = ({ draft }) => draft.text === text.value && draft.schema === schema.value;
const isObject = (value) => value?.constructor === Object;

/* A line for each member of each field. */
function layOut(fields) {
  const oneLine = (value) =>
    JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", ");
  const member = ([key, value]) => `"${key}": ${oneLine(value)}`;
  const lines = Object.entries(fields).map(
    ([name, field]) => `  "${name}": {${Object.entries(field).map(member).join(",\n    ")}}`,
  );
  return `{\n${lines.join(",\n")}\n}`;
}

function checkSchema() {
  let status = "";
  let problem = "";
  try {
    const parsed = JSON.parse(schema.value);
    const members = isObject(parsed) ? Object.values(parsed) : null;
    if (!members) problem = "The schema must be a JSON object.";
    else if (members.every(isObject)) status = counted(members.length, "field");
  } catch (error) {
    problem = schema.value ? error.message : "";
  }
  schema.setCustomValidity(problem);
  schema.setAttribute("aria-invalid", problem !== "");
  byId("schema-status").textContent = problem || status;
}

function refresh() {
  checkSchema();
  for (const preset of presets) preset.button.setAttribute("aria-pressed", isShown(preset));
}

function save() {
  refresh();
  stored.write(readDraft());
}

function show(draft) {
  text.value = draft.text;
  schema.value = draft.schema;
  schema.scrollTop = 0;
  save();
}

function choose(preset) {
  const own = presets.some(isShown) ? null : readDraft();
  show(preset.draft);
  if (own) showOffer("Your text and schema were replaced.", "Undo", () => show(own));
  else clearNotice();
}

export function offerPresets(all) {
  presets = all.map((preset) => ({
    button: element("button", { type: "button", title: preset.description }, preset.title),
    draft: { text: preset.context, schema: layOut(preset.schema) },
  }));
  for (const preset of presets) preset.button.addEventListener("click", () => choose(preset));
  byId("presets").replaceChildren(...presets.map(({ button }) => button));
  if (text.value || schema.value) refresh();
  else show(presets[0].draft);
}

export const requestBody = () => ({ context: text.value, schema: JSON.parse(schema.value) });

byId("editor").addEventListener("input", save);
show({ text: "", schema: "", ...stored.read() });
