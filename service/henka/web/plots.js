// The options of each chart in a timeline, and the marks that alarms leave on them.

import { apart, figure, shortened } from "./format.js";
import { canvasFont, colour } from "./theme.js";

const AXIS_WIDTH = 64;
const DAY = 86_400;
const COMPACT = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 4,
});
const LANE_FILL = 0.84;

const TIME_LABELS = [
  [365 * DAY, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * DAY, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [DAY, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [0.001, "{mm}:{ss}.{fff}", null, null, null, null, null, null, 1],
];

function axis(more) {
  const grid = { stroke: () => colour("line", 0.7), width: 1 };
  return {
    stroke: () => colour("quiet"),
    font: canvasFont(11),
    grid,
    ticks: { show: false },
    gap: 6,
    ...more,
  };
}

function line(name, more) {
  const points = { show: false, filter: isolated, size: 3.5, width: 0, fill: () => colour(name) };
  return { stroke: () => colour(name), width: 1.2, points, ...more };
}

/** The values in view that have no neighbour to draw a line to. */
function isolated(plot, series) {
  const [values, [first, last]] = [plot.data[series], plot.series[0].idxs];
  const found = [];
  for (let i = first; i <= last; i++) {
    if ((values[i] ?? null) !== null && (values[i - 1] ?? values[i + 1] ?? null) === null)
      found.push(i);
  }
  return found.length ? found : null;
}

export function xAxis(timed, labelled) {
  const labels = timed
    ? { values: TIME_LABELS }
    : { incrs: [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power)) };
  return axis({
    space: (plot, which, low, high, width) => Math.min(70, width / 5.5),
    ...(labelled ? { size: timed ? 42 : 28, ...labels } : { ...labels, size: 6, values: () => [] }),
  });
}

/** The library's own range and ticks give up on a small step at a large offset. */
export function valuesPlot() {
  const range = (plot, low, high) => {
    const margin = 0.07 * (high - low) || 0.1 * Math.abs(high) || 1;
    return [low - margin, high + margin];
  };
  const splits = (plot, which, low, high) => {
    const rough = (high - low) / 5;
    const step = [1, 2, 5, 10]
      .map((n) => n * 10 ** Math.floor(Math.log10(rough)))
      .find((n) => n >= rough);
    const first = Math.ceil(low / step);
    return [0, 1, 2, 3, 4, 5].map((i) => (first + i) * step).filter((n) => n <= high);
  };
  const values = (plot, ticks) =>
    ticks.map((n, i) => tick(apart(n, ticks[i + 1] ?? ticks[i - 1] ?? n)[0], n, ticks));
  const y = axis({
    size: AXIS_WIDTH,
    splits,
    values,
    incrs: (plot, which, low, high) => [Math.max(high - low, 5)], // unused, but must suit the library
    filter: (_, ticks) => ticks,
  });
  return { height: 250, range, y, lines: [line("accent")] };
}

/** A label that is too long for the axis becomes its distance from the lowest. */
function tick(text, value, ticks) {
  const brief = (n) =>
    Math.abs(n) >= 1e6 && Math.abs(n) < 1e15
      ? COMPACT.format(n)
      : (Math.abs(n) >= 1e6 ? n.toExponential(2) : figure(n, 3)).replace(/\.?0+e/, "e");
  const isLong = ticks.some(
    (n) => apart(n, ticks[0] === n ? ticks.at(-1) : ticks[0])[0].length > 9,
  );
  if (!isLong) return text.replace(/\.?0+e/, "e");
  const areDistinct = new Set(ticks.map(brief)).size === ticks.length;
  return areDistinct || value === ticks[0] ? brief(value) : `+${brief(value - ticks[0])}`;
}

/** Channels have their own units, so each gets a lane, with the first on top. */
export function lanesPlot(names) {
  return {
    height: Math.max(250, 38 * names.length),
    range: () => [0.5 - names.length, 0.5],
    y: axis({
      size: AXIS_WIDTH,
      grid: { show: false },
      splits: () => names.map((_, i) => -i),
      filter: (_, splits) => splits,
      values: () => names.map((name) => shortened(name, 9)),
    }),
    lines: names.map(() => line("accent", { width: 0.9 })),
  };
}

export function inLane(values, [low, high], lane) {
  return values.map((value) =>
    value === null
      ? null
      : (high > low ? (value - low) / (high - low) - 0.5 : 0) * LANE_FILL - lane,
  );
}

/** A sharp change has many times the evidence needed, so the axis stops a little above that. */
export function evidencePlot() {
  return {
    height: 104,
    range: (plot) => [0, 1.45 * (plot.data[2].at(-1) || 16)],
    y: axis({ size: AXIS_WIDTH, space: 26 }),
    lines: [
      line("accent", { fill: () => colour("accent", 0.12), width: 1 }),
      line("alarm", { dash: [5, 4], width: 1 }),
    ],
  };
}

export function stepsPlot() {
  return {
    height: 116,
    range: (plot, low, high) => [-0.3, Math.max(high ?? 0, 1) + 0.4],
    y: axis({ size: AXIS_WIDTH, space: 16, incrs: [1, 2, 4, 8, 16] }),
    lines: [line("accent", { width: 1.8, paths: uPlot.paths.stepped({ align: 1 }) })],
  };
}

/** Every other regime is shaded. `marks` are as `marksOf` in timeline.js makes them. */
export function shadeRegimes(plot, marks) {
  within(plot, (context, at, { top, height }) =>
    marks.forEach((mark) => {
      if (!mark.selected && !mark.shaded) return;
      const [from, to] = [at(mark.onset), at(mark.end)];
      context.fillStyle = mark.selected ? colour("alarm", 0.1) : colour("quiet", 0.09);
      context.fillRect(from, top, to - from, height);
    }),
  );
}

/** A change gets lines. A spike gets a triangle above it, since a line would hide its values. */
export function markAlarms(plot, marks) {
  const unit = devicePixelRatio;
  within(plot, (context, at, { top, height }) => {
    for (const { onset, detection, isSpike, selected, colour: name } of marks) {
      context.strokeStyle = context.fillStyle = colour(name, selected ? 1 : 0.75);
      if (isSpike) {
        const half = (selected ? 6 : 4.5) * unit;
        context.beginPath();
        context.moveTo(at(onset) - half, top);
        context.lineTo(at(onset) + half, top);
        context.lineTo(at(onset), top + 1.6 * half);
        context.fill();
        continue;
      }
      context.lineWidth = (selected ? 1.8 : 1.1) * unit;
      for (const [x, dash] of [
        [onset, []],
        [detection, [2 * unit, 3 * unit]],
      ]) {
        context.setLineDash(dash);
        context.beginPath();
        context.moveTo(at(x), top);
        context.lineTo(at(x), top + height);
        context.stroke();
      }
    }
  });
}

function within({ ctx: context, bbox: box, valToPos }, draw) {
  context.save();
  context.beginPath();
  context.rect(box.left, box.top, box.width, box.height);
  context.clip();
  draw(
    context,
    (x) => Math.min(Math.max(valToPos(x, "x", true), -10), box.left + box.width + 10),
    box,
  );
  context.restore();
}
