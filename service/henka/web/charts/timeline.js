// One stream's charts: a lane for each chosen channel, then the evidence, order and dimension.

import { fill, h } from "../dom.js";
import { percent, seconds } from "../format.js";
import { Figures } from "./figures.js";
import { lane } from "./lanes.js";
import { keysOf, markOf, reachOf } from "./marks.js";
import { readingPanels } from "./readings.js";
import { chartStack } from "./stack.js";

const FEW_CHANNELS = 8; // are all shown at first
const LANES_OF_MANY = 6;
const ROWS_AROUND = 150; // on each side of an alarm that is zoomed to

export function timeline(signal) {
  const stack = chartStack(signal);
  const boxes = h("div.boxes", { onchange: choose });
  const summary = h("summary");
  const chooser = h("details", { hidden: true }, summary, boxes);
  stack.element.firstChild.after(chooser);
  let shown, chosen, listed;

  /** Draws a `series` with its `alarms`, which are newest first.
   *
   * The rest may be missing: a `trace`; the `selected` alarm and its `excerpt`; five-minute `means`;
   * `markers`; the alarms of a preview, as `previews`; and whether the series `isLive`.
   */
  function show(content) {
    shown = content;
    const { series, trace, alarms, selected, excerpt, isLive } = content;
    const marks = alarms.map((alarm) => markOf(alarm, series, alarm.id === selected?.id));
    const hasFigures = selected && selected.kind !== "absent";
    const figures = hasFigures ? new Figures(selected, excerpt, series) : null;
    const panels = [
      ...lanes(marks, figures),
      ...(trace ? readingPanels(trace, series, marks) : []),
    ];
    const focus = marks.find((mark) => mark.isSelected);
    const absences = marks.filter(({ alarm }) => alarm.kind === "absent");
    const reaches = [focus ?? [], absences].flat().map((mark) => reachOf(mark, series));
    const last = Math.max(series.x.at(-1), ...reaches);
    const along = {
      timed: series.timed,
      nameOf: (x) => series.nameOf(x),
      isLive,
      usual: [series.x[0], last],
      all: [panels[0].data[0][0], Math.max(panels[0].data[0].at(-1), last)],
      step: series.pace,
      focus: focus?.onset,
    };
    stack.show(along, panels, keysFor(content, figures, along));
  }

  function lanes(marks, figures) {
    const { series, selected, means, markers = [], previews = [] } = shown;
    const names = series.names ? channelsToShow() : [null];
    const shares = new Map(selected?.channels.map(({ name, share }) => [name, share]));
    const lead = series.names && selected?.channels[0]?.name;
    const { pauses } = series;
    const meansOf = (name) => means.columns[means.columnOf(name)];
    return names.map((name, i) =>
      lane({
        key: name,
        heading: headingOf(name, shares.get(name), series),
        height: names.length === 1 ? 230 : name === lead ? 160 : 72,
        hasXAxis: i === names.length - 1 || name === lead,
        x: series.x,
        pauses,
        values: series.columns[series.columnOf(name)],
        means:
          series.timed && means && meansOf(name)
            ? { x: means.x, values: meansOf(name) }
            : undefined,
        nameOf: (x) => `${series.timed || series.rowNames ? "" : "index "}${series.nameOf(x)}`,
        marks,
        markers: series.timed ? markers : [],
        previews: i ? [] : previews.map((alarm) => markOf(alarm, series).onset),
        figures,
        leads: name === lead || !series.names,
        isMuted: shares.size > 0 && name !== null && !shares.has(name),
        isFirst: i === 0,
      }),
    );
  }

  /** Lists the user's choice, or else the first few. Those behind the selected alarm come first. */
  function channelsToShow() {
    const { series, selected, alarms } = shown;
    const all = series.names;
    const named = (alarm) => (alarm?.channels ?? []).map(({ name }) => name);
    const ranked = [...new Set([...named(selected), ...all])].filter((name) => all.includes(name));
    const likely = [...new Set([...named(selected ?? alarms[0]), ...all])];
    const usual = all.length > FEW_CHANNELS ? likely.slice(0, LANES_OF_MANY) : all;
    const picked = ranked.filter((name) => chosen?.includes(name));
    const names = picked.length ? picked : ranked.filter((name) => usual.includes(name));
    if (listed !== (listed = JSON.stringify(all)))
      fill(
        boxes,
        all.map((value) => h("label", h("input", { type: "checkbox", value }), " ", value)),
      );
    for (const box of boxes.querySelectorAll("input")) box.checked = names.includes(box.value);
    fill(summary, `Channels: ${names.length} of ${all.length}`);
    return names.length ? names : all.slice(0, 1);
  }

  function choose() {
    chosen = [...boxes.querySelectorAll(":checked")].map((box) => box.value);
    show(shown);
  }

  /** Shows an alarm with its figures' spans, or without one the whole series. */
  function zoomTo(alarm) {
    const { series } = shown;
    const lead = alarm?.channels[0]?.name;
    if (chosen && lead && !chosen.includes(lead)) {
      chosen.push(lead);
      show(shown);
    }
    if (!alarm) return stack.setRange(null);
    const last = Math.max(alarm.detected_index, alarm.after.span?.[1] ?? 0);
    const reach = Math.max(
      alarm.kind === "spike" ? ROWS_AROUND / 3 : ROWS_AROUND,
      last - alarm.onset_index,
    );
    const from = series.placeAnywhere(Math.max(alarm.onset_index - reach, series.start));
    const to = series.placeAnywhere(Math.min(last + reach / 2, series.end - 1));
    stack.setRange([from, Math.max(to, reachOf(markOf(alarm, series), series))]);
  }

  return {
    element: stack.element,
    zoomTo,
    show(content) {
      chooser.hidden = !content.series.names;
      show(content);
    },
  };
}

function headingOf(name, share, series) {
  if (name === null)
    return h(
      "h2",
      series.totals ? `Rate, per ${series.timed ? "second" : "observation"}` : "Observations",
    );
  if (share === undefined) return h("h3.quiet", name);
  return [h("h3.leading", name), h("span.chip", `${percent(share)} of the change`)];
}

function keysFor({ series, alarms, markers = [], previews = [] }, figures, { all, usual }) {
  const isOnAxis = ({ time }) => series.timed && all[0] <= seconds(time) && seconds(time) <= all[1];
  return [
    ...keysOf(alarms, markers.filter(isOnAxis), figures),
    (all[0] < usual[0] || all[1] > usual[1]) && ["means", "five-minute means"],
    previews.length > 0 && ["preview", "in the preview"],
  ].filter(Boolean);
}
