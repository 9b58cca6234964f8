// An alarm as an item of a list, and in full.

import { hasOrder, sideNames } from "../charts/figures.js";
import { bits } from "../charts/readings.js";
import { bar, h } from "../dom.js";
import { apart, counted, figure, moment, percent, raised, seconds, whole } from "../format.js";
import { EVIDENCE, LATENT_DIMENSION, ORDER, SIZE } from "../terms.js";

const ARROWS = { up: " ↑", down: " ↓" };
const MOST_SHARES = 6;

export const alarmLink = (alarm) => `#/alarms/${encodeURIComponent(alarm.id)}`;

/** With `isNamed`, the item shows its stream. `link` gives its address. */
export function alarmItem(alarm, { isNamed = true, isSelected = false, link = alarmLink } = {}) {
  return h(
    `li.${alarm.severity}`,
    h(
      "a",
      { href: link(alarm), "aria-current": isSelected && "true" },
      h(
        "div.row",
        isNamed ? h("strong", alarm.stream) : kind(alarm),
        alarm.backfill && h("span.chip", "backfill"),
        h("span.push.quiet.small", raised(alarm)),
      ),
      h("span", summary(alarm)),
      verdict(alarm),
    ),
  );
}

/** Makes an alarm's card. `others` are its stream's alarms, `link` gives the address of one, and
 * `actions` go at the end. */
export function alarmCard(alarm, { others, link, closeLink, actions = null }) {
  const undoing = others.find((other) => reversedIds(other).includes(alarm.id));
  const hasFigures = alarm.kind !== "absent";
  const terms = [
    EVIDENCE,
    SIZE,
    hasOrder(alarm) && ORDER,
    hasDimension(alarm) && LATENT_DIMENSION,
  ];
  return h(
    `section.card.detail.${alarm.severity}`,
    { "aria-label": "The alarm" },
    h("div.row", kind(alarm), verdict(alarm), h("a.push", { href: closeLink }, "Close")),
    h("h2", summary(alarm)),
    hasFigures && [
      story(alarm, undoing, link),
      h("div.pair", figuresTable(alarm), alarm.channels.length > 0 && shares(alarm.channels)),
      h("p.quiet.small", terms.filter(Boolean).join(" ")),
    ],
    actions,
  );
}

/** Gives an alarm's summary with its time set back, and kept on one line. */
export function summary(alarm) {
  const parts = alarm.summary.split(/(at \d{4}-\d\d-\d\d(?: [\d:]+ UTC)?|at index \d+)/);
  return parts.map((text, i) => (i % 2 ? h("span.when", text) : text));
}

function reversedIds(alarm) {
  return alarm.reverses ? [alarm.reverses, ...alarm.also_reverses] : [];
}

function story(alarm, undoing, link) {
  const at = (index, time) => (time ? moment(seconds(time)) : `index ${whole(index)}`);
  const delay = alarm.detected_index - alarm.onset_index;
  return h(
    "p",
    `Began at ${alarm.onset_label ?? at(alarm.onset_index, alarm.onset_time)}, and was raised `,
    delay ? `${counted(delay, "observation")} later` : "at once",
    `. Its evidence is ${bits(alarm.evidence_bits)}, and its size ${figure(alarm.size, 2)}.`,
    hasEnded(alarm) && ` It ended at ${at(alarm.end_index, alarm.end_time)}.`,
    reversedIds(alarm).map((id, i) => [
      i ? " It also undoes " : " It undoes ",
      h("a", { href: link({ id }) }, i ? "another" : "an earlier alarm"),
      ".",
    ]),
    undoing && [" It was undone by ", h("a", { href: link(undoing) }, "a later return"), "."],
    alarm.unconfirmed && " The series ended before it could be confirmed.",
    alarm.backfill && " It was backfilled, so nobody was paged.",
  );
}

function kind(alarm) {
  return h("span.chip.kind", alarm.kind.replace("_", " ") + (ARROWS[alarm.direction] ?? ""));
}

function hasDimension(alarm) {
  return alarm.after.latent_dimension !== null;
}

function hasEnded(alarm) {
  return (alarm.end_index ?? null) !== null;
}

/** Says how much an alarm matters, and whether it is over. */
function verdict(alarm) {
  return h(
    "div.chips",
    h("span.chip.severity", alarm.severity),
    alarm.kind !== "absent" && h("span.chip", { title: SIZE }, `size ${figure(alarm.size, 2)}`),
    (alarm.reverses || hasEnded(alarm)) && h("span.chip.over", "back to normal"),
  );
}

function figuresTable(alarm) {
  const { kind, before, after, channels } = alarm;
  const both = (text) => [before, after].map(text);
  const distinct = (name) => apart(before[name], after[name]);
  const isSpike = kind === "spike"; // its few values have a level, and no other figure
  const rows = [
    ["Level", distinct("level")],
    !isSpike && ["Spread", distinct("spread")],
    !isSpike &&
      Boolean(before.slope || after.slope) && ["Slope, per observation", distinct("slope")],
    kind === "dynamics" && ["Autocorrelation", both((each) => each.autocorrelation.toFixed(2))],
    hasOrder(alarm) && ["Order", both((each) => each.order)],
    hasDimension(alarm) && ["Latent dimension", both((each) => figure(each.latent_dimension))],
    after.span && ["Observations", both(({ span }) => (span ? whole(span[1] - span[0] + 1) : "–"))],
  ];
  const row = ([name, texts]) =>
    h(
      "tr",
      h("td", name),
      texts.map((text) => h("td.number", text)),
    );
  const names = sideNames(alarm).map((name) => h("th.number", name));
  const head = h("tr", h("th", channels[0] && `In ${channels[0].name}`), names);
  return h("div", h("table.bars.figures", head, rows.filter(Boolean).map(row)));
}

function shares(channels) {
  const row = ({ name, share }) =>
    h("tr", h("td", name), bar(share), h("td.number", percent(share)));
  const head = h("tr", h("th", "Channel"), h("th", { colspan: 2 }, "Share of the change"));
  return h("div", h("table.bars", head, channels.slice(0, MOST_SHARES).map(row)));
}
