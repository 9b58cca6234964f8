// The outcome of what a person does with a write token.

import { ApiError } from "../api.js";
import { fill, h } from "../dom.js";

const UNSURE = "No answer came from Henka, so this may not have been done. Try again.";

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
    try {
      show(await write());
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      show(error.status ? error.message : UNSURE, true);
    } finally {
      isBusy = false;
    }
  }

  return { element, attempt, clear: () => show(null) };
}
