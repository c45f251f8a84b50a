/* Telling the user: a notice in #notices, and words for screen readers in #announcer. */

import { byId, element, iconButton } from "./dom.js";

export function clearNotice() {
  byId("notices").replaceChildren();
}

function show(kind, text, ...buttons) {
  const close = iconButton("close", "Dismiss", clearNotice);
  const notice = element(
    "div",
    { class: `notice ${kind}` },
    element("p", {}, text),
    ...buttons,
    close,
  );
  byId("notices").replaceChildren(notice);
}

export function showError(text) {
  show("error", text);
}

/* A notice with one thing to do about it. */
export function showOffer(text, label, action) {
  const button = element("button", {}, label);
  button.addEventListener("click", () => {
    clearNotice();
    action();
  });
  show("offer", text, button);
}

export function announce(text) {
  byId("announcer").replaceChildren(element("p", {}, text));
}
