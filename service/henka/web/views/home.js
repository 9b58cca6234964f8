// What is going on now: open incidents first, then the latest alarms and the streams.

import { h } from "../dom.js";
import { alarmItem } from "../parts/alarms.js";
import { incidentItem } from "../parts/incidents.js";
import { listing } from "../parts/listing.js";
import { silenceList } from "../parts/silences.js";
import { streamTable } from "../parts/streams.js";
import { SIZE } from "../terms.js";

export function homeView(signal) {
  const incidents = {
    title: "Open incidents",
    path: "v1/incidents",
    things: "incidents",
    size: 10,
    parameters: () => ({ status: "open" }),
    item: (incident) => incidentItem(incident),
    concerns: (message) => message.incident,
    whenEmpty: ["Nothing is open. ", h("a", { href: "#/incidents" }, "See past incidents")],
  };
  const alarms = {
    title: "Latest alarms",
    path: "v1/alarms",
    things: "alarms",
    size: 8,
    parameters: () => ({}),
    item: (alarm) => alarmItem(alarm),
    concerns: (message) => message.alarm,
    whenEmpty: "No alarms yet. They appear here as they are raised.",
    note: SIZE,
    more: h("a.push", { href: "#/alarms" }, "See all"),
  };
  const element = h(
    "div.stack",
    h("h1.unseen", "Now"),
    listing(incidents, signal).element,
    silenceList(signal),
    h("div.split.home", listing(alarms, signal).element, streamTable(signal)),
  );
  return { title: "Now", section: "#/", element };
}
