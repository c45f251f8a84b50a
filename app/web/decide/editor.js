/* The text and the schema, and the presets and profiles that fill them. The server alone judges a
 * schema. */

import { byId, element } from "../common/dom.js";
import { counted } from "../common/format.js";
import { clearNotice, showOffer } from "../common/notices.js";
import { Stored } from "../common/storage.js";

const stored = new Stored("localStorage", "decision.1");
const [text, schema, profile] = ["text", "schema", "profile"].map(byId);
let presets = []; /* each has its `button` and its `draft` */

const readDraft = () => ({ text: text.value, schema: schema.value });
const isShown = ({ draft }) => draft.text === text.value && draft.schema === schema.value;
const isObject = (value) => value?.constructor === Object;

/* A line for each member of each field. */
function layOut(fields) {
  if (!Object.values(fields).every(isObject)) return JSON.stringify(fields, null, 2);
  const oneLine = (value) =>
    JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", ");
  const member = ([key, value]) => `${oneLine(key)}: ${oneLine(value)}`;
  const lines = Object.entries(fields).map(
    ([name, field]) => `  ${oneLine(name)}: {${Object.entries(field).map(member).join(",\n    ")}}`,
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

function replace(draft, notice) {
  const own = presets.some(isShown) ? null : readDraft();
  show(draft);
  if (own) showOffer(notice, "Undo", () => showWithoutProfile(own));
  else clearNotice();
}

function showWithoutProfile(draft) {
  profile.value = "";
  show(draft);
}

function choose(preset) {
  profile.value = "";
  replace(preset.draft, "Your text and schema were replaced.");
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

/* Choosing a profile brings the schema that it was fitted for. */
export function offerProfiles(all) {
  profile.append(...all.map(({ name }) => element("option", { value: name }, name)));
  byId("profiles").hidden = all.length === 0;
  profile.addEventListener("change", () => {
    const fitted = all[profile.selectedIndex - 1];
    const draft = fitted && { text: text.value, schema: layOut(fitted.schema) };
    if (draft && draft.schema !== schema.value) replace(draft, "Your schema was replaced.");
  });
}

/* The body without a profile, and with the chosen one. The schema goes as it was typed, since
 * parsing would reorder some names, and hide a repeated one. */
export function requestBodies() {
  const start = `{"context":${JSON.stringify(text.value)},"schema":${schema.value}`;
  const named = profile.value && `,"profile":${JSON.stringify(profile.value)}`;
  return { plain: `${start}}`, chosen: `${start}${named}}` };
}

byId("editor").addEventListener("input", save);
show({ text: "", schema: "", ...stored.read() });
