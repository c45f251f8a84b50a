/* The box in which a message is written. Its text survives a reload. */

import { byId } from "../common/dom.js";
import { Stored } from "../common/storage.js";

const draft = new Stored("sessionStorage", "draft");
const touchOnly = matchMedia("(hover: none)");

export class Composer {
  #form = byId("composer");
  #field = byId("message");
  #send = byId("send");
  #stop = byId("stop");

  constructor({ onSend, onStop }) {
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      const text = this.#field.value;
      if (this.#send.hidden || text.trim() === "") return;
      this.#setText("");
      onSend(text);
    });
    this.#field.addEventListener("keydown", (event) => {
      /* Safari ends a composition before its Enter arrives, which then has the code 229. */
      const composing = event.isComposing || event.keyCode === 229;
      if (event.key !== "Enter" || event.shiftKey || composing || touchOnly.matches) return;
      event.preventDefault();
      this.#form.requestSubmit();
    });
    this.#field.addEventListener("input", () => this.#noteText());
    this.#stop.addEventListener("click", onStop);
    this.#setText(draft.read() ?? "");
  }

  set busy(busy) {
    this.#send.hidden = busy;
    this.#stop.hidden = !busy;
  }

  /* Not on a phone, where the keyboard would cover the reply. */
  focus() {
    if (!touchOnly.matches) this.#field.focus({ preventScroll: true });
  }

  /* Returns a message that got no reply, ahead of whatever has been typed since. */
  giveBack(text) {
    this.#setText([text, this.#field.value].filter(Boolean).join("\n\n"));
  }

  #setText(text) {
    this.#field.value = text;
    this.#noteText();
  }

  #noteText() {
    this.#send.disabled = this.#field.value.trim() === "";
    this.#field.style.height = "auto";
    this.#field.style.height = `${this.#field.scrollHeight}px`;
    draft.write(this.#field.value);
  }
}
