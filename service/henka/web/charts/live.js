// A stream's newest observations and what the detector had at each, kept up to date by polling.

import { orNull, request, streamPath } from "../api.js";
import { Series, countBelow } from "./series.js";

const MOST_ROWS = 10_000;
const MEANS_MS = 300_000; // one more is made in that time

export class LiveStream {
  status = undefined; // null if there is no such stream
  series = null;
  trace = null;
  means = null;
  #tracedTo = 0;
  #meansTime = 0;

  constructor(name, signal) {
    this.get = (path, parameters = {}) => request(streamPath(name) + path, parameters, { signal });
  }

  /** Fetches what is new, and tells whether any observation was. */
  async update() {
    const status = await this.get("").catch(orNull);
    const kept = this.#continues(status) ? this.series : null;
    const hasMore = status?.count > (kept?.end ?? 0);
    const part = kept ? { start_index: kept.end } : { limit: MOST_ROWS };
    const page = hasMore && (await this.get("/observations", part));
    if (!page) this.series = kept;
    else if (page.start_index === kept?.end) kept.extend(page).keepLast(MOST_ROWS);
    else {
      this.series = Series.ofPage(page, status.settings.counter);
      [this.trace, this.means, this.#tracedTo, this.#meansTime] = [
        null,
        null,
        this.series.start,
        0,
      ];
    }
    this.status = status;
    if (this.series) await Promise.all([this.#updateTrace(), this.#updateMeans()]);
    return hasMore;
  }

  /** Tells whether an alarm is of this stream, and not of an earlier one of the same name. */
  owns(alarm) {
    return Boolean(this.status) && alarm.id.startsWith(this.status.incarnation);
  }

  /** Tells whether an alarm's onset is among the observations. */
  holds(alarm) {
    return this.owns(alarm) && Boolean(this.series) && alarm.onset_index >= this.series.start;
  }

  #continues(status) {
    return (
      this.series &&
      status?.incarnation === this.status.incarnation &&
      status.settings.counter === this.status.settings.counter &&
      status.count >= this.series.end &&
      status.count <= this.series.end + MOST_ROWS
    );
  }

  async #updateTrace() {
    if (this.#tracedTo >= this.series.end) return;
    const more = await this.get("/trace", { start_index: this.#tracedTo });
    this.#tracedTo = Math.max((more.indices.at(-1) ?? 0) + 1, this.series.end);
    if (!this.trace) return void (this.trace = more);
    const { findings, ...columns } = this.trace;
    const gone = countBelow(columns.indices, this.series.start);
    for (const [name, old] of Object.entries(columns))
      this.trace[name] = old.slice(gone).concat(more[name]);
    this.trace.findings = findings
      .filter(({ index }) => index >= this.series.start)
      .concat(more.findings);
  }

  async #updateMeans() {
    const isWanted = this.series.timed && this.series.start > 0;
    if (!isWanted || Date.now() - this.#meansTime < MEANS_MS) return;
    this.means = Series.ofPage({ ...(await this.get("/means")), start_index: 0 });
    this.#meansTime = Date.now();
  }
}
