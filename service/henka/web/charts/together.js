// An incident's streams above one another, on one time axis.
//
// Streams without times get a second chart, which lines them up by their onsets.

import { alarmPath, orNull, request, streamPath } from "../api.js";
import { h } from "../dom.js";
import { moment, seconds, whole } from "../format.js";
import { Figures } from "./figures.js";
import { lane } from "./lanes.js";
import { markOf } from "./marks.js";
import { Series } from "./series.js";
import { chartStack } from "./stack.js";

const ROWS_BEFORE = 100;
const MOST_ROWS = 10_000;

/** The observations of one of an incident's streams, from a little before its alarm. */
export class Member {
  series = null;
  excerpt = null;
  #revision = -1;
  #isRetained = false;

  /** Fetches what is new. `alarms` are the stream's, the most telling first. */
  async update(alarms, signal) {
    const [alarm] = alarms;
    const get = (path, parameters = {}) => request(path, parameters, { signal }).catch(orNull);
    const status = await get(streamPath(alarm.stream));
    const onset = Math.min(...alarms.map((each) => each.onset_index));
    const first = Math.max(onset - ROWS_BEFORE, 0);
    const start = this.#isRetained ? this.series.end : first;
    const limit = Math.min(status?.count, first + MOST_ROWS) - start;
    if (
      limit > 0 &&
      alarm.id.startsWith(status.incarnation) &&
      (this.#isRetained || !this.series)
    ) {
      const page = await get(`${streamPath(alarm.stream)}/observations`, {
        start_index: start,
        limit,
      });
      if (this.#isRetained && page) this.series.extend(page);
      else if (page?.start_index <= onset) {
        this.series = Series.ofPage(page, status.settings.counter, alarm.onset_index);
        this.#isRetained = true;
      }
    }
    const revision = `${alarm.id} ${alarm.revision}`;
    if (revision !== this.#revision && (!this.#isRetained || alarm.before.expected)) {
      this.excerpt = await get(`${alarmPath(alarm.id)}/excerpt`);
      this.#revision = revision;
    }
    if (!this.#isRetained)
      this.series = this.excerpt
        ? Series.ofExcerpt(this.excerpt, alarm.onset_index)
        : Series.around(alarm, alarm.onset_index);
    this.alarms = alarms;
  }
}

/** `headingOf` gives what stands above the lane of a stream, from its most telling alarm. */
export function together(headingOf, signal) {
  const [timed, untimed] = [chartStack(signal), chartStack(signal)];
  timed.element.hidden = untimed.element.hidden = true;

  function show(incident, members) {
    for (const stack of [timed, untimed]) {
      const own = members.filter(({ series }) => series.timed === (stack === timed));
      stack.element.hidden = !own.length;
      if (own.length) draw(stack, incident, own);
    }
  }

  function draw(stack, incident, members) {
    const isTimed = stack === timed;
    const markers = isTimed ? incident.markers : [];
    const nameOf = isTimed ? moment : (x) => (x ? `${x > 0 ? "+" : ""}${whole(x)}` : "onset");
    const panels = members.map(({ series, alarms, excerpt }, i) =>
      lane({
        key: alarms[0].stream,
        heading: headingOf(alarms[0]),
        height: members.length > 2 ? 80 : 170,
        hasXAxis: (i === 0 && members.length > 4) || i === members.length - 1,
        x: series.x,
        values: series.columns[Math.max(series.columnOf(alarms[0].channels[0]?.name), 0)],
        nameOf,
        marks: alarms.map((alarm) => markOf(alarm, series)),
        markers,
        figures: alarms[0].kind === "absent" ? null : new Figures(alarms[0], excerpt, series),
        leads: true,
        isFirst: i === 0,
      }),
    );
    const keys = [
      ["onset", isTimed ? "onset" : "onset: streams without times, in observations from it"],
      ["detection", "raised"],
      markers.length > 0 && ["marker", "marker"],
    ];
    const along = { timed: isTimed, nameOf, ...stretchOf(incident, members, markers) };
    stack.show({ ...along, isLive: incident.status === "open" }, panels, keys.filter(Boolean));
  }

  return { element: h("div.stack", timed.element, untimed.element), show };
}

/** Shows from a little before the first stream's alarm until a little after the incident's end. */
function stretchOf({ resolved_time }, members, markers) {
  const [{ series, alarms }] = members;
  const events = [
    ...markers.map(({ time }) => seconds(time)),
    ...members.map((each) => markOf(each.alarms[0], each.series).detection),
  ].filter(Number.isFinite);
  const first = Math.min(...events, ...members.map((each) => each.series.x[0]));
  const last = Math.max(...events, ...members.map((each) => each.series.x.at(-1)));
  const margin = (ROWS_BEFORE / 4) * series.pace;
  const from = Math.max(Math.min(series.x[0], Math.min(...events) - margin), first);
  const end = resolved_time && series.timed ? Math.max(seconds(resolved_time), ...events) : last;
  return {
    all: [first, last],
    usual: [from, Math.min(end + margin, last)],
    step: series.pace,
    focus: markOf(alarms[0], series).onset,
  };
}
