/* The API key: asked for when the server wants one, and kept until the tab closes. */

import { element } from "./dom.js";
import { Stored } from "./storage.js";

const stored = new Stored("sessionStorage", "key");
let key = stored.read();

export const keyHeaders = () => (key ? { Authorization: `Bearer ${key}` } : {});

function keyDialog(input) {
  const reason = key ? "The server refused that key." : "This server was started with an API key.";
  const cancel = element("button", { type: "button" }, "Cancel");
  const form = element(
    "form",
    { method: "dialog" },
    element("h2", { id: "key-title" }, "Enter the API key"),
    element("p", { id: "key-reason" }, reason),
    element("label", {}, "API key", input),
    element(
      "footer",
      {},
      cancel,
      element("button", { class: "primary", value: "use" }, "Continue"),
    ),
  );
  const names = { "aria-labelledby": "key-title", "aria-describedby": "key-reason" };
  const dialog = element("dialog", names, form);
  cancel.addEventListener("click", () => dialog.close());
  return dialog;
}

/* Resolves to whether the user gave a key. */
export async function askForKey() {
  const input = element("input", {
    type: "password",
    required: "",
    autocomplete: "off",
    pattern: "[ -~]+",
    title: "Printable ASCII characters",
  });
  const dialog = document.body.appendChild(keyDialog(input));
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  if (dialog.returnValue !== "use") return false;
  key = input.value.trim();
  stored.write(key);
  return true;
}
