// A stream's observations as columns for drawing.

import { moment, seconds, whole } from "../format.js";

const PAUSE_STEPS = 16;

export class Series {
  indices = [];
  x = []; // each row's Unix seconds, or else its index
  rowNames = null;

  /** `origin` is the index at which an axis without times has its 0. */
  constructor(names, timestamps, isCounter = false, origin = 0) {
    this.origin = origin;
    this.names = names; // null for one channel
    // Times that mostly repeat would draw a heap, so those streams go by index.
    this.timed = timestamps !== null && 2 * new Set(timestamps).size > timestamps.length;
    this.columns = (names ?? [null]).map(() => []);
    this.totals = isCounter && this.columns.map(() => null);
  }

  /** Reads a page of observations. A counter is drawn as the rate that the detector sees. */
  static ofPage(page, isCounter, origin) {
    return new Series(page.channels, page.timestamps, isCounter, origin).extend(page);
  }

  static ofExcerpt(excerpt, origin) {
    return Series.ofPage(excerpt, false, origin);
  }

  /** Makes a series without values around an alarm, on which its figures alone can be drawn. */
  static around({ onset_index, revised_index }, origin) {
    const indices = [Math.max(onset_index - 40, 0), revised_index + 10];
    return new Series(null, null, false, origin).extend({ indices, values: [null, null] });
  }

  get start() {
    return this.indices[0] ?? 0;
  }

  get end() {
    return (this.indices.at(-1) ?? -1) + 1;
  }

  extend({ values, timestamps, indices, start_index }) {
    values.forEach((row, i) => {
      const index = indices?.[i] ?? start_index + i;
      const at = timestamps ? seconds(timestamps[i]) : index;
      [row]
        .flat()
        .forEach((value, j) =>
          this.columns[j].push(this.totals ? this.#rate(j, at, value) : value),
        );
      this.indices.push(index);
      this.x.push(this.timed ? at : index - this.origin);
    });
    return this;
  }

  keepLast(count) {
    const excess = Math.max(this.x.length - count, 0);
    for (const list of [this.indices, this.x, ...this.columns]) list.splice(0, excess);
  }

  /** Tells where an index lies along the axis, or gives undefined beyond the series' ends. */
  place(index) {
    return interpolate(this.indices, this.x, index);
  }

  /** Does as `place`, but goes on beyond the ends at the series' mean pace. */
  placeAnywhere(index) {
    const near = Math.min(Math.max(index, this.start), this.end - 1);
    return this.place(near) + (index - near) * this.pace;
  }

  /** The mean distance along the axis from one index to the next. */
  get pace() {
    return (this.x.at(-1) - this.x[0]) / (this.end - 1 - this.start) || 1;
  }

  /** The median distance along the axis from one index to the next, which no pause moves. */
  get usualWait() {
    const sorted = Float64Array.from(this.#waits).sort();
    return sorted[sorted.length >> 1];
  }

  /** Lists the stretches of the axis, as pairs of ends, in which no rows came for unusually long. */
  get pauses() {
    const [x, longest] = [this.x, PAUSE_STEPS * this.usualWait];
    return this.#waits.flatMap((wait, i) => (longest && wait > longest ? [[x[i], x[i + 1]]] : []));
  }

  /** Names a place along the axis. */
  nameOf(x) {
    return this.timed ? moment(x) : (this.rowNames?.[x] ?? whole(x));
  }

  /** Gives the position of a channel, which is 0 for a stream's only one, or -1. */
  columnOf(name) {
    return this.names ? this.names.indexOf(name) : 0;
  }

  get #waits() {
    const { x, indices } = this;
    return x.slice(1).map((at, i) => (at - x[i]) / (indices[i + 1] - indices[i]));
  }

  #rate(channel, x, total) {
    const last = this.totals[channel];
    if (total === null) return null;
    this.totals[channel] = { x, total };
    return last && total >= last.total && x > last.x ? (total - last.total) / (x - last.x) : null;
  }
}

/** Counts the numbers in a sorted list that are below `x`. */
export function countBelow(sorted, x) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Reads the line through some points at `x`, or gives undefined beyond its ends. */
export function interpolate(xs, ys, x) {
  const i = countBelow(xs, x);
  if (xs[i] === x) return ys[i];
  if (i === 0 || i === xs.length) return undefined;
  return ys[i - 1] + ((ys[i] - ys[i - 1]) * (x - xs[i - 1])) / (xs[i] - xs[i - 1]);
}

export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values)
    if (value !== null && value !== undefined)
      [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low <= high ? [low, high] : [0, 0];
}
