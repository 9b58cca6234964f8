// The series, the evidence, and the order or dimension, on one axis that zooms.

import { fill, h } from "./dom.js";
import { figure, moment, shortened, whole } from "./format.js";
import {
  evidencePlot,
  inLane,
  lanesPlot,
  markAlarms,
  shadeRegimes,
  stepsPlot,
  valuesPlot,
  xAxis,
} from "./plots.js";
import { extent } from "./series.js";
import { themeChanges } from "./theme.js";

const MOST_LANES = 8;

export function timeline(signal) {
  let shown,
    plots = [],
    layout,
    marks = [],
    range = null; // null follows the whole series
  const button = (label, text, onclick) =>
    h("button", { type: "button", "aria-label": label, title: label, onclick }, text);
  const reset = button("Show all", "All", () => setRange(null));
  const [headings, readings, boxes] = ["h2", "span.reading.small", "div"].map((tag) =>
    [0, 1, 2].map(() => h(tag)),
  );
  const remark = h("p.quiet.small");
  const element = h(
    "section.card.timeline",
    {
      tabindex: 0,
      role: "group",
      "aria-label": "Charts. Plus and minus zoom, the arrows pan, and 0 shows all.",
      onkeydown,
    },
    h(
      "div.row",
      headings[0],
      readings[0],
      h("span.key.push.quiet.small", "onset"),
      h("span.key.detection.quiet.small", "detected"),
      h("span.key.spike.quiet.small", "spike"),
      h(
        "span",
        button("Zoom out", "−", () => zoom(2)),
        " ",
        button("Zoom in", "+", () => zoom(0.5)),
        " ",
        reset,
      ),
    ),
    boxes[0],
    [1, 2].map((i) => [h("div.row", headings[i], readings[i]), boxes[i]]),
    remark,
  );

  /** `trace` may be null while it loads. `alarms` are newest first. */
  function show(series, trace, alarms, selected) {
    const lanes = series.names && chooseLanes(series.names, selected ?? alarms[0]);
    shown = { series, lanes };
    marks = marksOf(series, alarms, selected);
    const columns = lanes?.map((j, lane) =>
      inLane(series.columns[j], extent(series.columns[j]), lane),
    );
    const held = (trace?.indices ?? []).flatMap((index, i) =>
      series.place(index) === undefined ? [] : [i],
    );
    const traced = (...names) => [
      held.map((i) => series.place(trace.indices[i])),
      ...names.map((name) => held.map((i) => trace[name][i])),
    ];
    const data = [
      [series.x, ...(columns ?? series.columns)],
      traced("evidence_bits", "threshold_bits"),
      traced(lanes ? "latent_dimension" : "order"),
    ];
    if (layout !== (layout = JSON.stringify([series.timed, series.names, lanes, !series.totals])))
      build(data);
    else plots.forEach((plot, i) => plot.setData(data[i], false));
    const isPartial = trace?.indices[0] > trace?.indices[1] - trace?.indices[0] + 1;
    fill(
      remark,
      series.columns.some((column) => column.some((value) => value !== null))
        ? "Drag to zoom, and double-click to see all."
        : "Every value so far is missing.",
      isPartial &&
        " Earlier evidence is replayed from the retained observations, so it may differ from what the detector had.",
    );
    setRange(range);
  }

  function build(data) {
    const { series, lanes } = shown;
    const names = lanes?.map((j) => series.names[j]);
    const what = lanes
      ? `${lanes.length}${lanes.length < series.names.length ? ` of ${series.names.length}` : ""} channels`
      : series.totals
        ? "Rate"
        : "Observations";
    [what, "Evidence against its threshold", lanes ? "Latent dimension" : "Order"].forEach(
      (text, i) => fill(headings[i], text),
    );
    plots.forEach((plot) => plot.destroy());
    plots = [lanes ? lanesPlot(names) : valuesPlot(), evidencePlot(), stepsPlot()].map(
      (options, i) => {
        const hooks = {
          drawAxes: [(plot) => shadeRegimes(plot, marks)],
          draw: [(plot) => markAlarms(plot, marks)],
          setCursor: [(plot) => fill(readings[i], reading(plot, i))],
          setSelect: [zoomToSelection],
        };
        const cursor = {
          y: false,
          points: { show: false },
          sync: { key: "timeline", filters: { pub: (type) => type === "mousemove" } },
          drag: { setScale: false, dist: 4 },
          bind: { dblclick: () => () => setRange(null) },
        };
        const chart = {
          width: boxes[i].clientWidth || 600,
          height: options.height,
          padding: [6, 20, 0, 0],
          legend: { show: false },
          tzDate: (x) => uPlot.tzDate(new Date(1000 * x), "Etc/UTC"),
          scales: {
            x: { time: series.timed, range: visible },
            y: options.range ? { range: options.range } : {},
          },
          axes: [xAxis(series.timed, i === 2), options.y],
          series: [{}, ...options.lines],
          cursor,
          hooks,
        };
        return new uPlot(chart, data[i], boxes[i]);
      },
    );
  }

  function reading({ cursor: { idx, top }, data, posToVal }, chart) {
    if (idx === null || idx === undefined || data[0][idx] === undefined) return "";
    if (chart === 1) return `${data[1][idx].toFixed(1)} of ${data[2][idx].toFixed(1)} bits`;
    if (chart === 2) return figure(data[1][idx]);
    const { series, lanes } = shown;
    const where = series.timed ? moment(data[0][idx]) : `index ${whole(data[0][idx])}`;
    const j =
      lanes?.[Math.min(Math.max(Math.round(-posToVal(top, "y")), 0), lanes.length - 1)] ?? 0;
    return `${lanes ? `${shortened(series.names[j], 40)}: ` : ""}${figure(series.columns[j][idx], 8)} at ${where}`;
  }

  function everything() {
    const [first = 0, last = 0] = [shown.series.x[0], shown.series.x.at(-1)];
    return last > first ? [first, last] : [first - 1, last + 1];
  }

  function visible() {
    return range ?? everything();
  }

  function setRange(wanted) {
    const [first, last] = everything();
    const width =
      wanted && Math.max(wanted[1] - wanted[0], (4 * (last - first)) / shown.series.x.length);
    const from = wanted && Math.min(Math.max(wanted[0], first), last - width);
    range = wanted && width < last - first ? [from, from + width] : null;
    reset.ariaDisabled = !range; // not disabled, which would drop the focus
    const [min, max] = visible();
    plots.forEach((plot) => plot.batch(() => plot.setScale("x", { min, max })));
  }

  function zoom(factor, shift = 0) {
    const [from, to] = visible();
    const middle = (from + to) / 2 + shift * (to - from);
    setRange([middle - (factor * (to - from)) / 2, middle + (factor * (to - from)) / 2]);
  }

  function zoomToSelection(plot) {
    const { left, width } = plot.select;
    const chosen = [left, left + width].map((x) => plot.posToVal(x, "x"));
    plots.forEach((each) => each.setSelect({ width: 0, height: 0 }, false));
    if (width > 0) setRange(chosen);
  }

  /** Close enough that its onset and its detection lie apart. */
  function zoomTo(alarm) {
    const { series } = shown;
    const reach = Math.max(150, 3 * (alarm?.detected_index - alarm?.onset_index));
    const ends = [
      Math.max(alarm?.onset_index - reach, series.start),
      Math.min(alarm?.detected_index + reach, series.end - 1),
    ];
    setRange(ends[0] < ends[1] ? ends.map((index) => series.place(index)) : null);
  }

  function onkeydown(event) {
    const act = {
      "+": () => zoom(0.5),
      "=": () => zoom(0.5),
      "-": () => zoom(2),
      0: () => setRange(null),
      ArrowLeft: () => zoom(1, -0.25),
      ArrowRight: () => zoom(1, 0.25),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }

  const sizes = new ResizeObserver(() =>
    plots.forEach(
      (plot, i) =>
        boxes[i].clientWidth && plot.setSize({ width: boxes[i].clientWidth, height: plot.height }),
    ),
  );
  sizes.observe(boxes[0]);
  themeChanges.addEventListener("change", () => plots.forEach((plot) => plot.redraw()), { signal });
  signal.addEventListener(
    "abort",
    () => (sizes.disconnect(), plots.forEach((plot) => plot.destroy())),
  );
  return { element, show, zoomTo };
}

/** Of many channels, those behind the selected or the latest alarm come first. */
function chooseLanes(names, selected) {
  const leading =
    names.length > MOST_LANES
      ? (selected?.channels ?? []).map(({ name }) => names.indexOf(name))
      : [];
  return [...new Set([...leading.filter((j) => j >= 0), ...names.keys()])].slice(0, MOST_LANES);
}

const isBrief = (alarm) => alarm.kind === "spike" || alarm.kind === "absent";

/** `alarms` are newest first. A regime ends at the next change, and a brief event starts none. */
function marksOf(series, alarms, selected) {
  const place = (index) => series.place(index) ?? (index < series.start ? -Infinity : Infinity);
  const marks = [];
  let [end, changes] = [Infinity, alarms.filter((alarm) => !isBrief(alarm)).length];
  for (const alarm of alarms) {
    const [onset, isSpike] = [place(alarm.onset_index), isBrief(alarm)];
    marks.push({
      onset,
      detection: place(alarm.detected_index),
      end: isSpike ? place(alarm.end_index ?? series.end) : end,
      isSpike,
      colour: alarm.severity === "info" ? "quiet" : "alarm",
      selected: alarm.id === selected?.id,
      shaded: !isSpike && changes % 2 === 1,
    });
    if (!isSpike) [end, changes] = [onset, changes - 1];
  }
  return marks;
}
