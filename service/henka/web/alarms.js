// A list of alarms, and one alarm in full.

import { bar, fill, h, refresh } from "./dom.js";
import {
  apart,
  shortened,
  counted,
  figure,
  moment,
  percent,
  raised,
  seconds,
  whole,
} from "./format.js";

const ARROWS = { up: " ↑", down: " ↓" };
const FRESH_MS = 2500;
const FIGURES = {
  level: "Level",
  spread: "Spread",
  slope: "Slope",
  autocorrelation: "Autocorrelation",
  order: "Order",
  latent_dimension: "Latent dimension",
};

export const alarmLink = (alarm) => `#/alarms/${encodeURIComponent(alarm.id)}`;

/** `link` gives each alarm's address. With `named`, each shows its stream. */
export function alarmList({ named = false, link = alarmLink, whenEmpty }) {
  const list = h("ul");
  const empty = h("p.quiet", { hidden: true }, whenEmpty);
  const announcer = h("span.unseen", { "aria-live": "polite" });
  const element = h(
    "aside.card.flush.rail",
    { "aria-label": "Alarms" },
    h("h2", "Alarms", announcer),
    empty,
    list,
  );
  let announced;

  function show(alarms, selectedId) {
    empty.hidden = alarms.length > 0;
    refresh(
      list,
      alarms.map((alarm) => item(alarm, alarm.id === selectedId)),
    );
    if (alarms[0]?.heard && alarms[0].id !== announced) {
      announced = alarms[0].id;
      fill(announcer, `New in ${alarms[0].stream}: ${alarms[0].summary}`);
    }
  }

  function item(alarm, selected) {
    return h(
      `li.${alarm.severity}${Date.now() - alarm.heard < FRESH_MS ? ".fresh" : ""}`,
      h(
        "a",
        { href: link(alarm), "aria-current": selected && "true" },
        h(
          "div.row",
          named && h("strong", alarm.stream),
          !named && kind(alarm),
          alarm.backfill && h("span.chip", "backfill"),
          h("span.push.quiet.small", raised(alarm)),
        ),
        h("span", summary(alarm)),
        verdict(alarm),
      ),
    );
  }

  return { element, show };
}

/** `link` gives the address of the alarm that this one undoes. */
export function alarmDetail(alarm, closeLink, link = alarmLink) {
  const at = (index, time) => (time ? moment(seconds(time)) : `index ${whole(index)}`);
  const delay = alarm.detected_index - alarm.onset_index;
  const hasFigures = alarm.kind !== "absent";
  return h(
    `section.card.detail.${alarm.severity}`,
    { "aria-label": "The alarm" },
    h("div.row", kind(alarm), verdict(alarm), h("a.push", { href: closeLink }, "Close")),
    h("h2", summary(alarm)),
    hasFigures && h(
      "p.quiet",
      `Began at ${at(alarm.onset_index, alarm.onset_time)}, and was raised ${delay ? `${counted(delay, "observation")} later` : "at once"} on ${figure(alarm.evidence_bits, 3)} bits of evidence.`,
      ` It is ${figure(alarm.size, 2)} times this stream's usual movement.`,
      hasEnded(alarm) && ` It ended at ${at(alarm.end_index, alarm.end_time)}.`,
      alarm.reverses && [
        " It undoes ",
        h("a", { href: link({ id: alarm.reverses }) }, "an earlier alarm"),
        ".",
      ],
      alarm.revision > 0 && ` This is revision ${alarm.revision}.`,
      alarm.backfill && " It was backfilled, so nobody was paged.",
    ),
    hasFigures &&
      h("div.pair", beforeAndAfter(alarm), alarm.channels.length > 0 && shares(alarm.channels)),
  );
}

/** With its time set back, and kept on one line. */
export function summary(alarm) {
  const parts = alarm.summary.split(/(at \d{4}-\d\d-\d\d(?: [\d:]+ UTC)?|at index \d+)/);
  return parts.map((text, i) => (i % 2 ? h("span.when", text) : text));
}

function kind(alarm) {
  return h("span.chip.kind", alarm.kind.replace("_", " ") + (ARROWS[alarm.direction] ?? ""));
}

function hasEnded(alarm) {
  return (alarm.end_index ?? null) !== null;
}

/** How much it matters, and whether it is over. */
function verdict(alarm) {
  return h(
    "div.chips",
    h("span.chip.severity", alarm.severity),
    h(
      "span.chip",
      { title: "In multiples of this stream's usual movement" },
      `size ${figure(alarm.size, 2)}`,
    ),
    (alarm.reverses || hasEnded(alarm)) && h("span.chip.over", "back to normal"),
  );
}

function beforeAndAfter({ kind, before, after, channels }) {
  const isSpike = kind === "spike"; // its few values have a level, and no other figure
  const names = Object.keys(FIGURES).filter(
    (name) => name === "level" || (!isSpike && (before[name] || after[name])),
  );
  const pair = (name) => {
    const sides = [before[name], after[name]];
    if (name === "autocorrelation") return sides.map((each) => each.toFixed(2));
    return sides.includes(null) ? sides.map((each) => figure(each)) : apart(...sides);
  };
  return h(
    "div",
    h(
      "table.bars",
      h(
        "tr",
        h("th", channels[0] && `In ${shortened(channels[0].name, 14)}`),
        h("th.number", "Before"),
        h("th.number", isSpike ? "During" : "After"),
      ),
      names.map((name) =>
        h(
          "tr",
          h("td", FIGURES[name]),
          pair(name).map((text) => h("td.number", text)),
        ),
      ),
    ),
  );
}

function shares(channels) {
  return h(
    "div",
    h(
      "table.bars",
      h("tr", h("th", "Channel"), h("th", { colspan: 2 }, "Share of the evidence")),
      channels
        .slice(0, 6)
        .map(({ name, share }) =>
          h(
            "tr",
            h("td", { title: name }, shortened(name, 16)),
            bar(share),
            h("td.number", percent(share)),
          ),
        ),
    ),
  );
}
