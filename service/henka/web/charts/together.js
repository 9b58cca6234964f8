// An incident's streams above one another, on one time axis.
//
// Streams without times get a second chart, which lines them up by their onsets.

import { alarmPath, orNull, request, streamPath } from "../api.js";
import { h } from "../dom.js";
import { moment, seconds, whole } from "../format.js";
import { Figures } from "./figures.js";
import { lane } from "./lanes.js";
import { keysOf, markOf, reachOf } from "./marks.js";
import { Series } from "./series.js";
import { chartStack } from "./stack.js";

const ROWS_BEFORE = 100; // that are in view at first
const VALUES_BEFORE = 2000; // that are fetched, since a marker may lie further back
const MOST_ROWS = 10_000;
const MOST_CHANNELS = 6; // that are drawn of one stream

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
    const reach = Math.max(
      Math.round(VALUES_BEFORE / (status?.channels?.length ?? 1)),
      ROWS_BEFORE,
    );
    const first = Math.max(onset - reach, 0);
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

/** `headingOf` gives what stands above a lane, from its stream's alarms and `channelsOf`. */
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
    const figures = members.map(({ series, alarms: [alarm], excerpt }) =>
      alarm.kind === "absent" ? null : new Figures(alarm, excerpt, series),
    );
    const lanes = members.flatMap((member, i) =>
      channelsOf(member).map((channel) => ({ ...member, ...channel, figures: figures[i] })),
    );
    const panels = lanes.map(({ series, alarms, name, leads, undrawn, figures }, i) =>
      lane({
        key: [alarms[0].stream, name],
        heading: headingOf(alarms, name, undrawn),
        height: lanes.length > 2 ? 80 : 170,
        hasXAxis: (i === 0 && lanes.length > 4) || i === lanes.length - 1,
        x: series.x,
        pauses: series.pauses,
        values: series.columns[Math.max(series.columnOf(name), 0)],
        nameOf,
        marks: alarms.map((alarm) => markOf(alarm, series)),
        markers,
        figures,
        leads,
        isFirst: i === 0,
      }),
    );
    const alarms = members.flatMap((member) => member.alarms);
    const keys = keysOf(alarms, markers, figures.find(Boolean));
    if (!isTimed) keys.push(["plain", "Without times, streams are lined up by their onsets."]);
    const along = { timed: isTimed, nameOf, ...stretchOf(incident, members, markers) };
    stack.show({ ...along, isLive: incident.status === "open" }, panels, keys);
  }

  return { element: h("div.stack", timed.element, untimed.element), show };
}

/** Chooses a stream's channels: those that lead its alarms, then the others that they name.
 *
 * Any of them may be what keeps the incident open, so the last one lists those left `undrawn`.
 */
function channelsOf({ series, alarms }) {
  const named = (count) => alarms.flatMap(({ channels }) => channels.slice(0, count));
  const [lead, ...others] = new Set([...named(1), ...named()].map(({ name }) => name));
  const drawn = [lead, ...others.filter((name) => series.names?.includes(name))];
  return drawn.slice(0, MOST_CHANNELS).map((name, i, all) => ({
    name,
    leads: i === 0,
    undrawn: i === all.length - 1 ? others.filter((each) => !all.includes(each)) : [],
  }));
}

/** Shows from a little before the first stream's alarm until a little after the incident's end. */
function stretchOf({ resolved_time }, members, markers) {
  const [{ series, alarms }] = members;
  const marks = members.map((each) => markOf(each.alarms[0], each.series));
  const events = [
    ...markers.map(({ time }) => seconds(time)),
    ...marks.map((mark) => mark.detection),
  ].filter(Number.isFinite);
  const first = Math.min(...events, ...members.map((each) => each.series.x[0]));
  const reaches = marks.map((mark, i) => reachOf(mark, members[i].series));
  const last = Math.max(...events, ...reaches, ...members.map((each) => each.series.x.at(-1)));
  const start = series.placeAnywhere(alarms[0].onset_index - ROWS_BEFORE);
  const margin = (ROWS_BEFORE / 4) * series.pace;
  const from = Math.max(Math.min(start, Math.min(...events) - margin), first);
  const end = resolved_time && series.timed ? Math.max(seconds(resolved_time), ...events) : last;
  return {
    all: [first, last],
    usual: [from, Math.min(end + margin, last)],
    step: series.pace,
    focus: marks[0].onset,
  };
}
