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
import { listing } from "../parts/listing.js";
import { modelCards } from "../parts/model.js";
import { sensitivityCard } from "../parts/sensitivity.js";
import { silenceList, silencer } from "../parts/silences.js";
import { streamLink } from "../parts/streams.js";
import { SEVERITIES, SIZE, statusText } from "../terms.js";

const MOST_MARKS = 1000;
const link = (alarm) => withQuery(alarmLink(alarm));

export function streamView(name, signal) {
  const live = new LiveStream(name, signal);
  const get = (path, parameters = {}) => request(path, parameters, { signal });
  const isOfStream = (message) => message.alarm?.stream === name;
  const [charts, model, outcome] = [timeline(signal), modelCards(signal), outcomeLine()];
  const [heading, facts, card] = [
    h("div.row", h("h1", name)),
    h("div.stack.tight"),
    h("div.stack"),
  ];
  const remark = h("p.notice", { hidden: true });
  const silence = silencer(() => name);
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
  let selected, kept; // `kept` has the selected alarm's `id` and `excerpt`, once that is fetched
  let mustZoom = false;

  async function loadObservations() {
    const hasMore = await live.update();
    draw();
    if (hasMore) model.show(await live.get("/model"), live.series);
  }

  async function loadAlarms() {
    const id = selected?.id;
    const [listed, marked, own, excerpt] = await Promise.all([
      get("v1/alarms", { stream: name, limit: MOST_MARKS }),
      get("v1/markers"),
      id && get(alarmPath(id)).catch(orNull),
      id && get(`${alarmPath(id)}/excerpt`).catch(orNull),
    ]);
    [alarms, markers] = [listed.alarms, marked.markers];
    if (id && id === selected?.id) [selected, kept] = [own ?? selected, { id, excerpt }];
    draw();
  }

  function draw() {
    const { status } = live;
    const around = { others: alarms, link, closeLink: withQuery(streamLink(name)) };
    refresh(card, [selected && alarmCard(selected, { ...around, actions: expectButton() })]);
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
    const words = isPast ? pastWords(excerpt) : absenceWords(live.status);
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

  function expectButton() {
    if (!live.owns(selected) || selected.kind === "absent") return null;
    const isExpected = live.status.expected.includes(selected.id);
    const text = isExpected ? "No longer expect this" : "Mark as expected";
    const why = `Later alarms like this one ${isExpected ? "are" : "will be"} info, which pages nobody.`;
    return h(
      "div.row",
      h("button", { type: "button", onclick: toggleExpected }, text),
      h("span.quiet.small", why),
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
  const reloadAlarms = follow(loadAlarms, isOfStream, signal);
  card.hidden = charts.element.hidden = sensitivity.element.hidden = true;
  silence.button.classList.add("push");
  const content = h(
    "div.stack",
    h("div.row", heading, silence.button),
    silence.elements,
    silenceList(signal),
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

function pastWords(excerpt) {
  return excerpt
    ? "This alarm is older than the stream's observations, so the chart shows those kept with it, which thin out away from its onset."
    : "No observations were kept with this alarm, so the chart shows only its figures.";
}

function absenceWords(status) {
  if (!status) return "There is no such stream. It may have been deleted, or have expired.";
  return !status.count && "This stream has no observations yet.";
}
