// The outcome of what a person does with a write token.

import { isAskingForToken } from "../access.js";
import { ApiError } from "../api.js";
import { fill, h } from "../dom.js";

/** Makes a line for outcomes. `attempt` runs a write, and shows its own words or the failure. */
export function outcomeLine() {
  const element = h("p.notice", { role: "status", hidden: true });
  let isBusy = false;

  function show(words, isBad = false) {
    fill(element, words).hidden = !words;
    element.classList.toggle("bad", isBad);
  }

  async function attempt(write) {
    if (isBusy) return; // a double click
    isBusy = true;
    const pressed = document.activeElement;
    try {
      show(await write());
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const isUnsure = !error.status || error.status >= 500;
      show(isUnsure ? `This may not have been done: ${error.message}` : error.message, true);
    } finally {
      isBusy = false;
      if (!pressed.checkVisibility() && !isAskingForToken()) holdFocus(element.parentElement);
    }
  }

  return { element, attempt, clear: () => show(null) };
}

/** Keeps the keyboard's place when the button that had it has gone. */
function holdFocus(element) {
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}
