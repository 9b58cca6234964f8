// One incident, which is where notifications lead: what happened, and what a person can do.

import { address, remember } from "../address.js";
import { incidentPath, orNull, poll, request } from "../api.js";
import { concerns } from "../charts/marks.js";
import { Member, together } from "../charts/together.js";
import { chips, fill, h, missing, refresh } from "../dom.js";
import { follow } from "../feed.js";
import { counted, duration, moment, percent, seconds, whole } from "../format.js";
import { outcomeLine } from "../parts/actions.js";
import { alarmItem, alarmLink, summary } from "../parts/alarms.js";
import { incidentLink, states } from "../parts/incidents.js";
import { listing } from "../parts/listing.js";
import { selectorFor } from "../parts/selectors.js";
import { silenceList, silencer } from "../parts/silences.js";
import { SIZE } from "../terms.js";

const LANES = 6; // at first, and with each press of a button
const CHARTS_MS = 3000;
const WEAK = 0.495; // a suspect's score that reads as under 50%
const SUSPECTS = "100% means that exactly the streams with this label alarmed.";
const FINAL = "Resolve this incident? It will not reopen.";

export function incidentView(id, signal) {
  const path = incidentPath(id);
  const get = (route, parameters = {}) => request(route, parameters, { signal });
  const isOwn = (message) => message.incident?.id === id;
  const button = (text, onclick) => h("button", { type: "button", onclick }, text);
  const suggest = () => ({ match: selectorFor(incident), count: incident.stream_count });
  const [outcome, silence] = [outcomeLine(), silencer(suggest, signal)];
  const acknowledge = button("Acknowledge", () => rule("acknowledge"));
  const resolve = button("Resolve", () => confirm(FINAL) && rule("resolve"));
  const [head, body, lanesNote] = [h("div.stack.tight"), h("div.stack.tight"), h("span.quiet")];
  const more = button("Draw more", drawMore);
  const card = h(
    "section.card.detail",
    { "aria-label": "The incident" },
    head,
    h("div.row.actions", acknowledge, resolve, silence.button),
    silence.elements,
    outcome.element,
    body,
  );
  const charts = together(headingOf, signal);
  const rail = listing(
    {
      title: "Alarms",
      path: `${path}/alarms`,
      things: "alarms",
      size: 20,
      parameters: () => ({}),
      item: (alarm) => alarmItem(alarm),
      concerns: isOwn,
      note: SIZE,
    },
    signal,
  );
  const footer = h("div.row", { hidden: true }, lanesNote, more);
  const content = h("div.stack", card, silenceList(signal), charts.element, footer);
  const layout = h("div.split", { hidden: true }, content, rail.element);
  const element = h("div", layout);
  const members = new Map(); // by stream
  const laneCount = () => Number(address().query.get("lanes")) || LANES;
  let incident;

  async function load() {
    const found = await get(path).catch(orNull);
    if (found) show(found);
    else fill(element, missing("incident"));
  }

  function show(found) {
    if (found.revision < incident?.revision) return; // a read that a verdict overtook
    if (found.status !== incident?.status) outcome.clear(); // there is nothing left to try again
    incident = found;
    if (!layout.isConnected) fill(element, layout);
    layout.hidden = false;
    card.className = `card detail ${incident.severity} ${incident.status}`;
    const tags = h("div.row", states(incident), chips(incident.labels));
    refresh(head, [tags, h("h1", incident.title), story(incident)]);
    refresh(body, [causes(incident), linkLine(incident)]);
    resolve.hidden = incident.status !== "open";
    acknowledge.hidden = resolve.hidden || incident.acknowledged;
    reloadCharts();
  }

  async function loadCharts() {
    if (!incident) return;
    const byStream = [...Map.groupBy(incident.alarms, (alarm) => alarm.stream)];
    const updates = byStream.slice(0, laneCount()).map(async ([stream, alarms]) => {
      if (!members.has(stream)) members.set(stream, new Member());
      await members.get(stream).update(alarms, signal);
      return members.get(stream);
    });
    const [drawn, later] = await Promise.all([Promise.all(updates), laterMarkers()]);
    charts.show({ ...incident, markers: [...incident.markers, ...later] }, drawn);
    fill(
      lanesNote,
      `The ${whole(drawn.length)} most telling of ${counted(incident.stream_count, "stream")}.`,
    );
    footer.hidden = drawn.length >= incident.stream_count;
    more.hidden = drawn.length >= byStream.length;
  }

  /** Fetches the markers from the incident's own time, such as that of a rollback. */
  async function laterMarkers() {
    const span = { since: incident.onset_time, until: incident.resolved_time, limit: 20 };
    const isNew = (marker) => !incident.markers.some((each) => each.id === marker.id);
    const applies = (marker) => incident.alarms.some(({ labels }) => concerns(marker, labels));
    return (await get("v1/markers", span)).markers.filter(isNew).filter(applies);
  }

  function drawMore() {
    remember({ lanes: laneCount() + LANES });
    reloadCharts();
  }

  function rule(verdict) {
    outcome.attempt(async () => show(await request(`${path}/${verdict}`, {}, { method: "POST" })));
  }

  acknowledge.classList.add("primary");
  const reloadCharts = poll(loadCharts, CHARTS_MS, signal);
  follow(load, isOwn, signal);
  return { title: "Incident", section: "#/incidents", element };
}

function headingOf(alarms, channel, undrawn) {
  const led = alarms.find(({ channels }) => channels[0]?.name === channel);
  const alarm = led ?? alarms.find(({ channels }) => channels.some(({ name }) => name === channel));
  return [
    h("h3", h("a", { href: alarmLink(alarm) }, alarm.stream), channel && ` · ${channel}`),
    h("span.quiet.small", led ? summary(led) : `moved with ${alarm.channels[0].name}`),
    undrawn.length > 0 && h("span.quiet.small", `Also moved: ${undrawn.join(", ")}`),
  ];
}

function story({ onset_time, resolved_time, alarm_count, stream_count }) {
  const at = (time) => moment(seconds(time));
  return h(
    "p.quiet",
    `Began at ${at(onset_time)}, and has ${counted(alarm_count, "alarm")} of ${counted(stream_count, "stream")}.`,
    resolved_time && ` It was resolved at ${at(resolved_time)}.`,
  );
}

function causes({ suspects, markers, onset_time }) {
  const part = (title, items, note) =>
    items.length > 0 &&
    h("div", h("h2", title), h("ul.causes", items), note && h("p.quiet.small", note));
  const suspect = ({ label, value, score }) =>
    h(score < WEAK ? "li.quiet.small" : "li", h("code", `${label}=${value}`), ` ${percent(score)}`);
  const marker = ({ text, time }) => {
    const lead = seconds(onset_time) - seconds(time);
    const when = `${duration(Math.abs(lead))} ${lead < 0 ? "after" : "before"} the onset`;
    return h("li", text, " ", h("span.quiet", { title: moment(seconds(time)) }, when));
  };
  const parts = [
    part("Suspects", suspects.map(suspect), SUSPECTS),
    part("Markers", markers.map(marker)),
  ];
  return parts.some(Boolean) && h("div.pair", parts);
}

function linkLine(incident) {
  const { href } = new URL(incidentLink(incident), location.href);
  const onclick = async ({ target }) => {
    await navigator.clipboard.writeText(href);
    target.textContent = "Copied";
  };
  // Only a page from localhost or over HTTPS has a clipboard.
  const copy = navigator.clipboard && h("button", { type: "button", onclick }, "Copy link");
  return h("div.row.small", h("a", { href }, href), copy);
}
