// One stream, live, with one of its alarms selected or none.

import { withQuery } from "../address.js";
import { alarmPath, orNull, poll, request } from "../api.js";
import { LiveStream } from "../charts/live.js";
import { concerns } from "../charts/marks.js";
import { Series } from "../charts/series.js";
import { timeline } from "../charts/timeline.js";
import { chips, choice, fill, h, refresh } from "../dom.js";
import { follow } from "../feed.js";
import { outcomeLine } from "../parts/actions.js";
import { alarmCard, alarmItem, alarmLink } from "../parts/alarms.js";
import { streamFacts } from "../parts/facts.js";
import { incidentLink } from "../parts/incidents.js";
import { listing } from "../parts/listing.js";
import { modelCards } from "../parts/model.js";
import { sensitivityCard } from "../parts/sensitivity.js";
import { silenceList, silencer } from "../parts/silences.js";
import { streamLink } from "../parts/streams.js";
import { SEVERITIES, SIZE, statusText } from "../terms.js";

const MOST_MARKS = 1000;
const MAY_RESOLVE = "This may also resolve an incident that it is part of, which will not reopen.";
const link = (alarm) => withQuery(alarmLink(alarm));

export function streamView(name, signal) {
  const live = new LiveStream(name, signal);
  const get = (path, parameters = {}) => request(path, parameters, { signal });
  const isOfStream = (message) => message.alarm?.stream === name;
  const listsSelected = ({ alarms }) => alarms.some(({ id }) => id === selected?.id);
  const [charts, model, outcome] = [timeline(signal), modelCards(signal), outcomeLine()];
  const [heading, facts, card] = [
    h("div.row", h("h1", name)),
    h("div.stack.tight"),
    h("div.stack"),
  ];
  const remark = h("p.notice", { hidden: true });
  const silence = silencer(() => ({ match: name }), signal);
  const sensitivity = sensitivityCard(name, showPreview, signal);
  const rail = listing(
    {
      title: "Alarms",
      path: "v1/alarms",
      things: "alarms",
      size: 20,
      fields: [choice("Severity", "severity", SEVERITIES)],
      parameters: (filters) => ({ ...filters, stream: name }),
      item: (alarm) =>
        alarmItem(alarm, { isNamed: false, isSelected: alarm.id === selected?.id, link }),
      concerns: isOfStream,
      whenEmpty: "No alarms on this stream.",
      note: SIZE,
    },
    signal,
  );
  let [alarms, markers, previews] = [[], [], []];
  let selected, kept; // `kept` has the selected alarm's `id`, `excerpt` and `incident`, once fetched
  let mustZoom = false;

  async function loadObservations() {
    const hasMore = await live.update();
    draw();
    if (hasMore) model.show(await live.get("/model"), live.series);
  }

  async function loadAlarms() {
    const id = selected?.id;
    const [listed, marked, own, excerpt, near] = await Promise.all([
      get("v1/alarms", { stream: name, limit: MOST_MARKS }),
      get("v1/markers"),
      id && get(alarmPath(id)).catch(orNull),
      id && get(`${alarmPath(id)}/excerpt`).catch(orNull),
      id && get("v1/incidents", { stream: name, until: dayAfter(selected), limit: 20 }),
    ]);
    [alarms, markers] = [listed.alarms, marked.markers];
    if (id && id === selected?.id) {
      kept = { id, excerpt, incident: near.incidents.find(listsSelected) };
      selected = own ?? selected;
    }
    draw();
  }

  function draw() {
    const { status } = live;
    const around = { others: alarms, link, closeLink: withQuery(streamLink(name)) };
    const incident = kept?.id === selected?.id && kept?.incident;
    const actions = selected && [incident && incidentLine(incident), expectButton(incident)];
    refresh(card, [selected && alarmCard(selected, { ...around, actions })]);
    card.hidden = !selected;
    if (status === undefined) return;
    const state = status && [
      h(`span.status.${status.status}`, statusText(status.status)),
      chips(status.labels),
    ];
    refresh(heading, [h("h1", name), state]);
    refresh(facts, status ? streamFacts(status, live.series) : []);
    if (status) sensitivity.show(status.settings.false_alarm_every);
    sensitivity.element.hidden = model.element.hidden = !live.series;
    if (!selected || kept?.id === selected.id) drawCharts();
  }

  function drawCharts() {
    const excerpt = selected && kept.excerpt;
    const isPast = selected && !live.holds(selected);
    const words = isPast ? pastWords(excerpt, live.owns(selected)) : absenceWords(live.status);
    fill(remark, words).hidden = !words;
    charts.element.hidden = !isPast && !live.series;
    if (charts.element.hidden) return;
    const labels = live.status?.labels ?? selected.labels;
    const shared = { selected, excerpt, markers: markers.filter((each) => concerns(each, labels)) };
    if (isPast) {
      const series = excerpt ? Series.ofExcerpt(excerpt) : Series.around(selected);
      charts.show({
        ...shared,
        series,
        alarms: [selected],
        means: live.owns(selected) && live.means,
      });
    } else {
      const others = alarms.filter((alarm) => live.owns(alarm) && alarm.id !== selected?.id);
      const { series, trace, means } = live;
      const all = selected ? [selected, ...others] : others;
      charts.show({ ...shared, series, trace, means, previews, alarms: all, isLive: true });
    }
    // The feed can bring an alarm before the poll has brought its observations.
    const isAhead = !isPast && selected?.after.span?.[0] >= live.series.end;
    if (!mustZoom || isAhead) return;
    charts.zoomTo(isPast ? null : selected);
    mustZoom = false;
  }

  function showPreview(found) {
    previews = found;
    draw();
  }

  function expectButton(incident) {
    if (!live.owns(selected) || selected.kind === "absent") return null;
    const isExpected = live.status.expected.includes(selected.id);
    const text = isExpected ? "No longer expect this" : "Mark as expected";
    // An incident lists only its first alarms, so one that is not found may yet be open.
    const mayResolve = !isExpected && incident?.status !== "resolved";
    const why = `Later alarms like this one ${isExpected ? "are" : "will be"} info, which pages nobody.`;
    return h(
      "div.row",
      h("button", { type: "button", onclick: toggleExpected }, text),
      h("span.quiet.small", why, mayResolve && ` ${MAY_RESOLVE}`),
    );
  }

  function toggleExpected() {
    const method = live.status.expected.includes(selected.id) ? "DELETE" : "POST";
    outcome.attempt(async () => {
      await request(`${alarmPath(selected.id)}/expected`, {}, { method });
      reloadObservations();
    });
  }

  /** With `isReturn`, the user has come back to this address, and keeps their scroll position. */
  function select(alarm, isReturn) {
    if (!alarm && card.contains(document.activeElement))
      charts.element.focus({ preventScroll: true });
    [selected, mustZoom] = [alarm, true];
    outcome.clear();
    draw();
    rail.redraw();
    rail.reload(); // the address may have other filters
    reloadAlarms();
    if (alarm && !isReturn) card.scrollIntoView({ block: "nearest" });
  }

  const reloadObservations = poll(loadObservations, 1000, signal);
  const reloadAlarms = follow(
    loadAlarms,
    (message) => isOfStream(message) || (message.incident && listsSelected(message.incident)),
    signal,
  );
  card.hidden = charts.element.hidden = sensitivity.element.hidden = true;
  silence.button.classList.add("push");
  const content = h(
    "div.stack",
    h("div.row", heading, silence.button),
    silence.elements,
    silenceList(signal, name),
    facts,
    card,
    outcome.element,
    remark,
    charts.element,
    sensitivity.element,
  );
  const element = h("div.split.stream", content, rail.element, model.element);
  return { title: name, stream: name, element, select };
}

function incidentLine(incident) {
  const link = h("a", { href: incidentLink(incident) }, incident.title);
  return h(
    "p",
    `It is part of ${incident.status === "open" ? "an open" : "a past"} incident: `,
    link,
  );
}

/** Gives a time by which an alarm's incident had opened. An untimed alarm has none. */
function dayAfter({ detected_time }) {
  return detected_time && new Date(Date.parse(detected_time) + 86_400_000).toISOString();
}

function pastWords(excerpt, hasStream) {
  const cause = hasStream
    ? "This alarm is older than the stream's observations."
    : "The stream that raised this alarm was deleted, or has expired.";
  return excerpt
    ? `${cause} The chart shows the observations kept with the alarm, which thin out away from its onset.`
    : `${cause} No observations were kept with the alarm, so the chart shows only its figures.`;
}

function absenceWords(status) {
  if (!status) return "There is no such stream. It may have been deleted, or have expired.";
  return !status.count && "This stream has no observations yet.";
}
