/* The settings dialog. Its number fields are named as the request's are. */

import { byId, element } from "../common/dom.js";
import { showError } from "../common/notices.js";
import { Stored } from "../common/storage.js";

const stored = new Stored("localStorage", "settings.1");
const dialog = byId("settings");
const form = dialog.querySelector("form");
const readForm = () => Object.fromEntries(new FormData(form));

let values = { ...readForm(), ...stored.read() };

export const systemPrompt = () => values.system.trim();

/* An expert that was chosen for another server's list is passed over. */
const chosenExpert = () =>
  [...form.elements.expert.options].find(({ value }) => value === values.expert)?.value ?? "";

export function offerExperts(experts) {
  const options = experts.map(({ id, description }) =>
    element("option", { value: id, title: description }, id),
  );
  form.elements.expert.replaceChildren(form.elements.expert.options[0], ...options);
  byId("expert-field").hidden = options.length === 0;
}

export function requestFields() {
  const fields = {};
  if (chosenExpert()) fields.expert = chosenExpert();
  for (const { name } of form.querySelectorAll("[type=number]"))
    if (values[name] !== "") fields[name] = Number(values[name]);
  if (values.thinking) fields.chat_template_kwargs = { enable_thinking: values.thinking === "on" };
  return fields;
}

byId("open-settings").addEventListener("click", () => {
  for (const field of form.querySelectorAll("[name]")) field.value = values[field.name];
  form.elements.expert.value = chosenExpert();
  dialog.showModal();
});

/* Escape saves too, so that it never throws away a long system prompt. */
dialog.addEventListener("cancel", (event) => {
  event.preventDefault();
  form.requestSubmit();
});

form.addEventListener("submit", () => {
  values = readForm();
  if (!stored.write(values))
    showError("The browser cannot store the settings, so a reload will lose them.");
});
