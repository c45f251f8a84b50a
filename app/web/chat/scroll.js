/* Keeps the end of the conversation in sight, unless the user has scrolled away from it. */

import { byId } from "../common/dom.js";

const SLACK = 8; /* pixels */

const page = document.documentElement;
const button = byId("to-end");
let following = true;
let lastTop = 0;

function noteScrolling() {
  if (page.scrollHeight - page.scrollTop - page.clientHeight <= SLACK) following = true;
  else if (page.scrollTop < lastTop) following = false;
  lastTop = page.scrollTop;
  button.hidden = following;
}

export function scrollToEnd() {
  page.scrollTop = page.scrollHeight;
  noteScrolling();
}

/* Runs `change`, which may make the page longer. */
export function keepingEndInSight(change) {
  noteScrolling();
  change();
  if (following) scrollToEnd();
}

addEventListener("scroll", noteScrolling, { passive: true });
button.addEventListener("click", scrollToEnd);
