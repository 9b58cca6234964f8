// A list's page and filters. Both live in the address, so that they survive a reload and Back.

import { address, remember } from "../address.js";
import { h } from "../dom.js";

const TYPING_MS = 200;

/** Makes Previous and Next buttons. The address lists where each page so far began, as `name`. */
export function pager(name, onturn) {
  const starts = () => address().query.getAll(name);
  const previous = button("← Previous", () => starts().slice(0, -1));
  const forward = button("Next →", () => [...starts(), next]);
  const number = h("span.quiet");
  const element = h("div.row.pager", { hidden: true }, previous, number, forward);
  let next;

  // These use ariaDisabled, since a button that is disabled loses the focus.
  function button(text, wanted) {
    const onclick = ({ target }) => target.ariaDisabled !== "true" && turn(wanted());
    return h("button", { type: "button", onclick }, text);
  }

  function turn(list) {
    remember({ [name]: list });
    forward.ariaDisabled = true; // until it is known where that page ends
    element.parentElement.querySelector("ul")?.scrollTo(0, 0);
    if (element.parentElement.getBoundingClientRect().top < 0)
      element.parentElement.scrollIntoView();
    onturn();
  }

  return {
    element,
    start: () => starts().at(-1),
    /** Goes back to the first page, which the caller loads. */
    rewind() {
      remember({ [name]: [] });
      previous.ariaDisabled = forward.ariaDisabled = true;
    },
    /** Takes where the page after the one in view begins, or null. */
    show(nextStart) {
      next = nextStart;
      [previous.ariaDisabled, forward.ariaDisabled] = [!starts().length, !next];
      element.hidden = !starts().length && !next;
      number.textContent = `Page ${starts().length + 1}`;
    },
  };
}

/** Makes a form of named fields, each a parameter of the address. A change rewinds `pages`. */
export function filterForm(fields, pages, onchange) {
  const element = h(
    "form.filters",
    { oninput, onsubmit: (event) => event.preventDefault() },
    fields,
  );
  let typing;

  function oninput() {
    remember(Object.fromEntries(new FormData(element)));
    pages.rewind();
    clearTimeout(typing);
    typing = setTimeout(() => element.isConnected && onchange(), TYPING_MS);
  }

  return {
    element,
    /** Gives the filters in the address, and makes the fields show them. */
    values() {
      const { query } = address();
      for (const field of element.elements)
        if (field.value !== (query.get(field.name) ?? ""))
          field.value = query.get(field.name) ?? "";
      return Object.fromEntries(new FormData(element));
    },
  };
}
