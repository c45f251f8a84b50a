/* A button that copies text. */

import { element, icon, iconButton } from "./dom.js";
import { announce, showError } from "./notices.js";

const CONFIRMATION_MS = 1500;

/* Browsers offer `navigator.clipboard` only on HTTPS and on localhost, not across a network. */
function copyBySelecting(text) {
  const focused = document.activeElement;
  const field = document.body.appendChild(element("textarea", { class: "unseen" }, text));
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  focused.focus();
  if (!copied) throw new Error("refused");
}

export function copyButton(label, getText) {
  const button = iconButton("copy", label, async () => {
    try {
      if (navigator.clipboard) await navigator.clipboard.writeText(getText());
      else copyBySelecting(getText());
    } catch {
      showError("The browser did not allow copying.");
      return;
    }
    announce("Copied.");
    button.replaceChildren(icon("check"));
    setTimeout(() => button.replaceChildren(icon("copy")), CONFIRMATION_MS);
  });
  return button;
}
