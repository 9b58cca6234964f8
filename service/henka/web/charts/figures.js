// An alarm's figures on its chart: the spans that they cover, their levels, and what was expected.

import { apart, figure, seconds } from "../format.js";
import { Series, countBelow, extent, interpolate } from "./series.js";

const BAND_SPREADS = 2;
const UNKNOWN_SPAN = 30; // observations across which a level is drawn, if its span is not known

/** Gives the names of an alarm's two sets of figures, for its card and its chart alike. */
export function sideNames({ kind, before, reverses }) {
  // A return is measured against the change that it undoes, and not against what is normal.
  if (before.expected) return [reverses ? "Had it lasted" : "Expected", "Observed"];
  return ["Before", kind === "spike" ? "During" : "After"];
}

/** Tells whether to state an alarm's orders. Among several channels they must differ, since a
 * channel that is not tracked has no order of its own, and always states 1. */
export function hasOrder({ kind, channels, before, after }) {
  return kind === "dynamics" && (!channels.length || before.order !== after.order);
}

export class Figures {
  /** `excerpt` may be null. */
  constructor(alarm, excerpt, series) {
    const [levels, spreads] = ["level", "spread"].map((name) =>
      apart(alarm.before[name], alarm.after[name]),
    );
    this.isOfSpread = alarm.kind === "variance";
    this.sides = [alarm.before, alarm.after].map((regime, i) => ({
      ...lineOf(alarm, regime, series),
      name: sideNames(alarm)[i],
      text: [
        levels[i],
        this.isOfSpread && `spread ${spreads[i]}`,
        hasOrder(alarm) && `order ${regime.order}`,
      ]
        .filter(Boolean)
        .join(", "),
      colour: i ? "alarm" : "text",
      isExpected: Boolean(regime.expected),
    }));
    this.isReturn = Boolean(alarm.reverses);
    this.expectedColour = this.isReturn ? "quiet" : "good";
    this.isRise = alarm.after.level >= alarm.before.level;
    this.expected = excerpt?.expected && bandOf(excerpt, series);
  }

  /** Lists the values that an axis must reach while this stretch is in view. */
  valuesWithin(from, to) {
    const sides = this.sides.filter(({ x }) => x[0] <= to && from <= x[1]);
    const { x = [], lows = [], highs = [] } = this.expected ?? {};
    const part = [countBelow(x, from), countBelow(x, to)];
    return [...sides.flatMap(({ y }) => y), ...lows.slice(...part), ...highs.slice(...part)];
  }

  shadeSpans(pen) {
    for (const { x, colour, isKnown, isExpected } of this.sides)
      if (isKnown && !isExpected) pen.shade(...x, colour, colour === "alarm" ? 0.11 : 0.05);
  }

  drawExpected(pen) {
    if (!this.expected) return;
    const { x, values, lows, highs } = this.expected;
    pen.band(x, lows, highs, this.expectedColour, 0.16);
    pen.curve(x, values, this.expectedColour, { width: 1.3, dash: [4, 3] });
  }

  drawLevels(pen, hasLabels) {
    const isSeasonal = this.sides[0].isExpected;
    this.sides.forEach(({ x, y, spread, name, text, isReadAtEnd, isExpected, colour: own }, i) => {
      const colour = isExpected ? this.expectedColour : own;
      pen.curve(x, y, colour, { width: 2.2 });
      for (const sign of this.isOfSpread ? [-1, 1] : [])
        pen.curve(
          x,
          y.map((level) => level + sign * spread),
          colour,
          { dash: [2, 2] },
        );
      if (!hasLabels) return;
      const isLeft = (!i || isReadAtEnd) && !isSeasonal;
      const end = isLeft || isSeasonal ? 1 : 0;
      pen.label(`${name} ${text}`, x[end], y[end], colour, { isLeft, isBelow: this.isRise === !i });
    });
  }

  /** Says what was expected at a place, and which figures cover it. */
  describe(x) {
    const expected = this.expected && interpolate(this.expected.x, this.expected.values, x);
    const side = this.sides.findLast((each) => each.isKnown && each.x[0] <= x && x <= each.x[1]);
    return [
      Number.isFinite(expected) && `expected ${figure(expected)}`,
      side && `counted in ${side.name}`,
    ].filter(Boolean);
  }
}

/** Places a regime's level over its span. On a slope, the level is read at the onset, but a new
 * trend's at its last value. A season's figures are plain means. */
function lineOf(alarm, regime, series) {
  const onset = alarm.onset_index;
  const isAfter = regime === alarm.after;
  const span =
    regime.span ?? (isAfter ? [onset, onset + UNKNOWN_SPAN] : [onset - UNKNOWN_SPAN, onset]);
  const isReadAtEnd = isAfter && alarm.kind === "trend";
  const anchor = isReadAtEnd ? span[1] : onset;
  const slope = alarm.before.expected ? 0 : regime.slope;
  return {
    x: [
      series.placeAnywhere(span[0]) - series.pace / 3,
      series.placeAnywhere(span[1]) + series.pace / 3,
    ],
    y: span.map((index) => regime.level + slope * (index - anchor)),
    spread: regime.spread,
    isReadAtEnd,
    isKnown: Boolean(regime.span),
  };
}

/** Places what was expected, from where the regime before the alarm began. */
function bandOf(excerpt, series) {
  const { expected, indices, timestamps } = excerpt;
  const first = expected.values.findIndex(Number.isFinite);
  const [values, spread] = [expected.values.slice(first), expected.spread.slice(first)];
  const x =
    series.timed && timestamps
      ? timestamps.slice(first).map(seconds)
      : indices.slice(first).map((index) => series.placeAnywhere(index));
  // Counts and latencies are never negative, so neither is their usual band.
  const least = Math.min(extent(values)[0], extent(Series.ofExcerpt(excerpt).columns[0])[0]);
  const [lows, highs] = [-1, 1].map((sign) =>
    values.map((value, i) =>
      Math.max(value + sign * BAND_SPREADS * spread[i], least < 0 ? -Infinity : 0),
    ),
  );
  return { x, values, lows, highs };
}
