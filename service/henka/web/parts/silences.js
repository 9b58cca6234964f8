// The form that adds a silence, and the list of those that are in force or planned.

import { ApiError, oneAtATime, orNull, poll, request } from "../api.js";
import { VERBATIM, choice, fill, h, refresh } from "../dom.js";
import { counted, moment, seconds, whole } from "../format.js";
import { outcomeLine } from "./actions.js";

const HOURS = { 1: "1 hour", 4: "4 hours", 12: "12 hours", 24: "1 day", 168: "1 week" };
const POLL_MS = 10_000;
const MOST_COUNTED = 1000;
const EXAMPLE = 'http_*{job="api", zone=~"a|b"}';
const UNWRITTEN = "Write a name, in which * matches any run, or labels as in the example.";
const changes = new EventTarget();

/** Makes a button, and the form that it opens. `suggest` gives a `match`, and may give the `count`
 * of the streams that it is meant for. */
export function silencer(suggest, signal) {
  const outcome = outcomeLine();
  const button = h(
    "button",
    { type: "button", "aria-expanded": "false", onclick: toggle },
    "Silence…",
  );
  const match = h("input", { ...VERBATIM, type: "text", required: true, placeholder: EXAMPLE });
  const reach = h("p.quiet.small.reach", { role: "status" });
  const form = h(
    "form.filters.silence",
    { hidden: true, onsubmit },
    h("label.field.wide", "Streams", match),
    choice("For", "hours", HOURS),
    h("label.field", "Comment", h("input", { type: "text", name: "comment" })),
    h("button.primary", "Silence"),
    reach,
  );
  let added; // the id of the silence that the outcome speaks of

  const showReach = oneAtATime(async (isOutdated) => {
    const words = match.value.trim() ? await reachOf(match.value, suggest().count) : UNWRITTEN;
    if (!isOutdated()) fill(reach, words);
  });

  function toggle() {
    form.hidden = !form.hidden;
    button.ariaExpanded = !form.hidden;
    match.value = suggest().match;
    fill(reach);
    outcome.clear();
    if (!form.hidden) showReach();
  }

  function onsubmit(event) {
    event.preventDefault();
    const ends = Date.now() / 1000 + 3600 * form.hours.value;
    const json = { match: match.value, comment: form.comment.value, ends };
    outcome.attempt(async () => {
      const { id } = await request("v1/silences", {}, { method: "POST", json });
      toggle();
      const covered = await coveredBy(json.match).catch(() => "its streams");
      added = id;
      changes.dispatchEvent(new Event("change"));
      return covered
        ? `Nobody is paged for ${covered} until ${moment(ends)}. Alarms are still recorded.`
        : "The silence is added, but no stream matches it now. If that is a mistake, end it below.";
    });
  }

  function onended({ detail: id }) {
    if (id === added) outcome.clear();
  }

  match.addEventListener("input", showReach);
  changes.addEventListener("ended", onended, { signal });
  return { button, elements: [form, outcome.element] };
}

/** Says how many streams a selector covers, or why it cannot be used. */
async function reachOf(match, count) {
  try {
    const covered = (await coveredBy(match)) || "no stream";
    if (!count || covered === counted(count, "stream")) return `This covers ${covered}.`;
    return h("strong", `This covers ${covered}, but the incident has ${whole(count)}.`);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return `The streams could not be counted: ${error.message}`;
  }
}

/** Counts a selector's streams in words, or gives false if it has none. */
async function coveredBy(match) {
  const { streams, next } = await request("v1/streams", { match, limit: MOST_COUNTED });
  const count = counted(streams.length, "stream");
  return next ? `at least ${count}` : streams.length > 0 && count;
}

/** Makes a card that is hidden while there is no silence. On a `stream`'s view, it says which
 * silences leave that stream out. */
export function silenceList(signal, stream = null) {
  const [list, outcome] = [h("ul"), outcomeLine()];
  const element = h(
    "section.card.flush.list",
    { "aria-label": "Silences", hidden: true },
    h("h2", "Silences"),
    outcome.element,
    list,
  );
  let listed = new Map(); // by id: whether the silence leaves the stream out

  async function load() {
    const { silences } = await request("v1/silences", {}, { signal });
    const current = silences.filter(({ ends }) => Date.parse(ends) > Date.now());
    const before = listed;
    const entries = current.map(async (e) => [e.id, before.get(e.id) ?? (await leavesOut(e))]);
    listed = new Map(await Promise.all(entries));
    for (const id of before.keys())
      if (!listed.has(id)) changes.dispatchEvent(new CustomEvent("ended", { detail: id }));
    element.hidden = !current.length;
    refresh(list, current.map(item));
  }

  async function leavesOut({ match }) {
    if (!stream) return false;
    return !(await request("v1/streams", { stream, match }, { signal })).streams.length;
  }

  function item({ id, match, starts, ends, comment }) {
    const from = Date.parse(starts) > Date.now() + 60_000 && `from ${moment(seconds(starts))} `;
    return h(
      "li.row.plain",
      h("code", match),
      h("span.quiet", from, `until ${moment(seconds(ends))}`, comment && ` · ${comment}`),
      listed.get(id) && h("span.chip", "not this stream"),
      h("button.push", { type: "button", value: id, onclick: () => end(id) }, "End"),
    );
  }

  function end(id) {
    outcome.attempt(async () => {
      await request(`v1/silences/${encodeURIComponent(id)}`, {}, { method: "DELETE" }).catch(
        orNull,
      );
      reload();
    });
  }

  const reload = poll(load, POLL_MS, signal);
  changes.addEventListener("change", reload, { signal });
  return element;
}
