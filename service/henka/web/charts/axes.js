// uPlot's options for axes and lines.

import { apart, figure, shortened } from "../format.js";
import { canvasFont, colour } from "../theme.js";

export const AXIS_WIDTH = 64;
const DAY = 86_400;
const COMPACT = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 4,
});

const TIME_LABELS = [
  [365 * DAY, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * DAY, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [DAY, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [0.001, "{mm}:{ss}.{fff}", null, null, null, null, null, null, 1],
];

export function axis(more) {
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

export function line(name, more) {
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

/** `nameOf` gives the text for a place on an axis without times. */
export function xAxis(timed, labelled, nameOf) {
  const labels = timed
    ? { values: TIME_LABELS }
    : {
        incrs: [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power)),
        values: (plot, ticks) => ticks.map((x) => shortened(nameOf(x), 10)),
      };
  return axis({
    space: (plot, which, low, high, width) => Math.min(80, width / 4.5),
    ...(labelled ? { size: timed ? 42 : 28, ...labels } : { ...labels, size: 6, values: () => [] }),
  });
}

/** Widens a range by shares of itself, below and above. */
export function withMargins([low, high], below, above) {
  const width = high - low || Math.abs(high) || 10;
  return [low - below * width, high + above * width];
}

/** Makes an axis of about `count` ticks. uPlot's own give up on a small step at a large offset. */
export function valueAxis(count) {
  const splits = (plot, which, low, high) => {
    const power = 10 ** Math.floor(Math.log10((high - low) / count));
    const ticksBy = (step) =>
      Array.from({ length: 12 }, (_, i) => (Math.ceil(low / step) + i) * step).filter(
        (n) => n <= high,
      );
    const choices = [1, 2, 5, 10].map((n) => ticksBy(n * power));
    return (
      choices.find(({ length }) => length >= 2 && length <= count) ??
      choices.findLast(({ length }) => length >= 2) ??
      choices[0]
    );
  };
  const values = (plot, ticks) =>
    ticks
      .map((n, i) => tick(apart(n, ticks[i + 1] ?? ticks[i - 1] ?? n)[0], n, ticks))
      .map((text) => text.replace(/(\.?0+)?e\+?/, "e"));
  return axis({
    size: AXIS_WIDTH,
    splits,
    values,
    incrs: (plot, which, low, high) => [Math.max(high - low, 5)], // unused, but must suit the library
    filter: (_, ticks) => ticks,
  });
}

/** A label that is too long for the axis becomes its distance from the lowest. */
function tick(text, value, ticks) {
  const brief = (n) =>
    Math.abs(n) >= 1e6 && Math.abs(n) < 1e15
      ? COMPACT.format(n)
      : Math.abs(n) >= 1e6
        ? n.toExponential(2)
        : figure(n, 3);
  const isLong = ticks.some(
    (n) => apart(n, ticks[0] === n ? ticks.at(-1) : ticks[0])[0].length > 9,
  );
  if (!isLong) return text;
  const areDistinct = new Set(ticks.map(brief)).size === ticks.length;
  return areDistinct || value === ticks[0] ? brief(value) : `+${brief(value - ticks[0])}`;
}
