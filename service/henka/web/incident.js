// One incident, which is where notifications lead.

import { alarmList } from "./alarms.js";
import { orNull, poll, request } from "./api.js";
import { chips, fill, h } from "./dom.js";
import { counted, moment, seconds } from "./format.js";

export function incidentView(id, signal) {
  const detail = h("div.stack");
  const alarms = alarmList({ named: true });
  let shown;

  async function load() {
    const path = `v1/incidents/${encodeURIComponent(id)}`;
    const incident = await request(path, {}, { signal }).catch(orNull);
    if (!incident) {
      const words = "There is no such incident. It may have expired, or belong to another server.";
      fill(detail, h("p.notice", words, " ", h("a", { href: "#/" }, "See the streams")));
      return;
    }
    if (incident.revision !== shown) fill(detail, card(incident));
    shown = incident.revision;
    alarms.show(incident.alarms);
  }

  poll(load, 2000, signal);
  return { title: "Incident", element: h("div.split", detail, alarms.element) };
}

function card(incident) {
  const at = (time) => moment(seconds(time));
  const states = [
    incident.resolution ?? incident.status,
    incident.acknowledged && "acknowledged",
    incident.silenced && "silenced",
  ];
  const suspects = incident.suspects.map(({ label, value }) => `${label}=${value}`);
  return h(
    `section.card.detail.${incident.severity}`,
    { "aria-label": "The incident" },
    h(
      "div.chips",
      h("span.chip.severity", incident.severity),
      states.map((state) => state && h("span.chip", state)),
    ),
    h("h2", incident.title),
    h(
      "p.quiet",
      `Began at ${at(incident.onset_time)}, and has ${counted(incident.alarm_count, "alarm")} of ${counted(incident.stream_count, "stream")}.`,
      incident.resolved_time && ` It was resolved at ${at(incident.resolved_time)}.`,
    ),
    chips(incident.labels),
    suspects.length > 0 && h("p", `Best accounted for by ${suspects.join(", then ")}.`),
    incident.markers.map((marker) => h("p", `Marked at ${at(marker.time)}: ${marker.text}`)),
  );
}
