// The form that adds a silence, and the list of those that are in force or planned.

import { poll, request } from "../api.js";
import { choice, h, refresh } from "../dom.js";
import { counted, moment, seconds } from "../format.js";
import { outcomeLine } from "./actions.js";

const HOURS = { 1: "1 hour", 4: "4 hours", 12: "12 hours", 24: "1 day", 168: "1 week" };
const POLL_MS = 10_000;
const changes = new EventTarget();

/** Makes a button, and the form that it opens with the selector that `suggest` gives. */
export function silencer(suggest) {
  const outcome = outcomeLine();
  const button = h(
    "button",
    { type: "button", "aria-expanded": "false", onclick: toggle },
    "Silence…",
  );
  const form = h(
    "form.filters.silence",
    { hidden: true, onsubmit },
    h("label.field.wide", "Streams", h("input", { type: "text", name: "match", required: true })),
    choice("For", "hours", HOURS),
    h("label.field", "Comment", h("input", { type: "text", name: "comment" })),
    h("button.primary", "Silence"),
  );

  function toggle() {
    form.hidden = !form.hidden;
    button.ariaExpanded = !form.hidden;
    form.match.value = suggest();
    outcome.clear();
  }

  function onsubmit(event) {
    event.preventDefault();
    const ends = Date.now() / 1000 + 3600 * form.hours.value;
    const json = { match: form.match.value, comment: form.comment.value, ends };
    outcome.attempt(async () => {
      await request("v1/silences", {}, { method: "POST", json });
      toggle();
      changes.dispatchEvent(new Event("change"));
      return coverage(await request("v1/streams", { match: json.match }), ends);
    });
  }

  return { button, elements: [form, outcome.element] };
}

/** Says what a new silence covers, from the first page of the streams that match it. */
function coverage({ streams, next }, ends) {
  if (!streams.length && !next)
    return "The silence is added, but no stream matches it now. If that is a mistake, end it below.";
  const count = `${next ? "at least " : ""}${counted(streams.length, "stream")}`;
  return `Nobody is paged for ${count} until ${moment(ends)}. Alarms are still recorded.`;
}

/** Writes a selector for an incident's streams, which takes in few others. */
export function selectorFor({ alarms, labels, stream_count }) {
  if (stream_count === 1) return alarms[0].stream;
  const matchers = Object.entries(labels).map(([name, value]) => {
    const quotedName = /^[a-z_]\w*$/i.test(name) ? name : JSON.stringify(name);
    return `${quotedName}=${JSON.stringify(value)}`;
  });
  const names = new Set(alarms.map((alarm) => alarm.labels.__name__ ?? alarm.stream));
  const pattern = [...names].map((name) => name.replace(/[^\w:-]/g, "\\$&")).join("|");
  const isByName = !labels.__name__ && !labels.metric && pattern.length < 500;
  return [...matchers, ...(isByName ? [`__name__=~\`${pattern}\``] : [])].join(", ");
}

/** Makes a card that is hidden while there is no silence. */
export function silenceList(signal) {
  const [list, outcome] = [h("ul"), outcomeLine()];
  const element = h(
    "section.card.flush.list",
    { "aria-label": "Silences", hidden: true },
    h("h2", "Silences"),
    outcome.element,
    list,
  );

  async function load() {
    const { silences } = await request("v1/silences", {}, { signal });
    const current = silences.filter(({ ends }) => Date.parse(ends) > Date.now());
    element.hidden = !current.length;
    refresh(list, current.map(item));
  }

  function item({ id, match, starts, ends, comment }) {
    const from = Date.parse(starts) > Date.now() + 60_000 && `from ${moment(seconds(starts))} `;
    return h(
      "li.row.plain",
      h("code", match),
      h("span.quiet", from, `until ${moment(seconds(ends))}`, comment && ` · ${comment}`),
      h("button.push", { type: "button", value: id, onclick: () => end(id) }, "End"),
    );
  }

  function end(id) {
    outcome.attempt(async () => {
      await request(`v1/silences/${encodeURIComponent(id)}`, {}, { method: "DELETE" });
      reload();
    });
  }

  const reload = poll(load, POLL_MS, signal);
  changes.addEventListener("change", reload, { signal });
  return element;
}
