// The form of the file reader's options. They have the command's names, as its messages do.

import { h } from "../dom.js";

const AUTOMATIC = "as the file shows";
const DATES = ["day-first", "month-first", "year-first", "serial", "%Y-%m-%d %H:%M"];

export function readerOptions(onchange) {
  const element = h(
    "form.hints",
    { onchange, onsubmit: (event) => event.preventDefault() },
    names("column", "all"),
    names("by", AUTOMATIC),
    text("axis", AUTOMATIC),
    choice("each", { true: "separate series", false: "channels of one stream" }),
    text("dates", "an order, or a format", { list: "dates" }),
    text("timezone", "UTC"),
    choice("decimal", { ".": ".", ",": "," }),
    text("sheet", "the longest"),
    text("encoding", "utf-8"),
    h("div.field", flag("untimed"), flag("keep_empty")),
    h(
      "datalist",
      { id: "dates" },
      DATES.map((value) => h("option", { value })),
    ),
  );

  function values() {
    const data = new FormData(element);
    const lines = (name) =>
      data
        .get(name)
        .split("\n")
        .map((line) => line.trim());
    return { ...Object.fromEntries(data), column: lines("column"), by: lines("by") };
  }

  return { element, values };
}

function option(name) {
  return h("code", `--${name.replace("_", "-")}`);
}

function text(name, placeholder, more = {}) {
  return h("label.field", option(name), h("input", { type: "text", name, placeholder, ...more }));
}

/** Takes a name on each line, since a name may have a comma. */
function names(name, usually) {
  const placeholder = `${usually}, or a name on each line`;
  return h("label.field", option(name), h("textarea", { name, placeholder, rows: 2 }));
}

function choice(name, texts) {
  const options = Object.entries({ "": AUTOMATIC, ...texts });
  const select = h(
    "select",
    { name },
    options.map(([value, words]) => h("option", { value }, words)),
  );
  return h("label.field", option(name), select);
}

function flag(name) {
  return h("label", h("input", { type: "checkbox", name, value: "true" }), " ", option(name));
}
