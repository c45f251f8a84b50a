/* A JSON value that the browser keeps. A change to a value's shape needs a new name. */

export class Stored {
  /* `area` is "localStorage", or "sessionStorage" for what one tab keeps to itself. Merely
   * reaching for either throws where the user has blocked it. */
  constructor(area, name) {
    this.area = area;
    this.key = `saker.${name}`;
  }

  /* Null if there is none. */
  read() {
    try {
      return JSON.parse(window[this.area].getItem(this.key));
    } catch {
      return null;
    }
  }

  /* False if the browser has no room for it. */
  write(value) {
    try {
      window[this.area].setItem(this.key, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  }

  /* Calls back when another tab has written it. */
  watch(onChange) {
    addEventListener("storage", (event) => event.key === this.key && onChange());
  }
}
