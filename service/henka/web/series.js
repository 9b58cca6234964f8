// A stream's observations as columns for drawing.

import { seconds } from "./format.js";

export class Series {
  /** From a page of the API's history. A counter is drawn as the rate that the detector sees. */
  constructor(page, isCounter) {
    this.start = page.start_index;
    this.names = page.channels;
    // Times that mostly repeat would draw a heap, so those streams go by index.
    this.timed = page.timestamps !== null && 2 * new Set(page.timestamps).size > page.values.length;
    this.x = [];
    this.columns = (page.channels ?? [null]).map(() => []);
    this.totals = isCounter && this.columns.map(() => null);
    this.extend(page);
  }

  get end() {
    return this.start + this.x.length;
  }

  extend({ values, timestamps }) {
    values.forEach((row, i) => {
      const at = timestamps ? seconds(timestamps[i]) : this.end;
      [row]
        .flat()
        .forEach((value, j) =>
          this.columns[j].push(this.totals ? this.#rate(j, at, value) : value),
        );
      this.x.push(this.timed ? at : this.end);
    });
  }

  keepLast(count) {
    const excess = Math.max(this.x.length - count, 0);
    for (const list of [this.x, ...this.columns]) list.splice(0, excess);
    this.start += excess;
  }

  /** Where an index lies along the axis, or undefined if it is not held. */
  place(index) {
    return this.x[index - this.start];
  }

  #rate(channel, x, total) {
    const last = this.totals[channel];
    if (total === null) return null;
    this.totals[channel] = { x, total };
    return last && total >= last.total && x > last.x ? (total - last.total) / (x - last.x) : null;
  }
}

export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values)
    if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low <= high ? [low, high] : [0, 0];
}
