// All incidents, and all alarms, with filters.

import { ApiError } from "../api.js";
import { VERBATIM, choice, h } from "../dom.js";
import { alarmItem } from "../parts/alarms.js";
import { incidentItem } from "../parts/incidents.js";
import { listing } from "../parts/listing.js";
import { silenceList } from "../parts/silences.js";
import { SEVERITIES, SIZE } from "../terms.js";

const PAGE = 25;
// A value without quotes runs up to the next name and =, so it may have commas and spaces.
const LABEL =
  /(?<name>[^,=\s][^,=]*?)\s*(?<operator>!=|!~|=~(?=\s*["`])|=)\s*(?:"(?<quoted>.*?)"(?=[,\s]|$)|(?<bare>.*?)(?=[,\s]+[^,=\s]+\s*=|$))/g;
const KINDS = "level spike variance trend dynamics correlation latent_dimension absent".split(" ");

export function incidentsView(signal) {
  const options = {
    title: "Incidents",
    path: "v1/incidents",
    things: "incidents",
    fields: fieldsWith(
      choice("Status", "status", { "": "any", open: "open", resolved: "resolved" }),
    ),
    item: (incident) => incidentItem(incident),
    concerns: (message) => message.incident,
    whenEmpty: "No incidents yet. One opens when alarms are worth a page.",
  };
  return listView(options, signal, silenceList(signal));
}

export function alarmsView(signal) {
  const kinds = Object.fromEntries(KINDS.map((kind) => [kind, kind.replace("_", " ")]));
  const options = {
    title: "Alarms",
    path: "v1/alarms",
    things: "alarms",
    fields: fieldsWith(choice("Kind", "kind", { "": "any", ...kinds })),
    item: (alarm) => alarmItem(alarm),
    concerns: (message) => message.alarm,
    whenEmpty: "No alarms yet. They appear here as they are raised.",
    note: SIZE,
  };
  return listView(options, signal);
}

function listView(options, signal, above = null) {
  const list = listing({ ...options, size: PAGE, parameters }, signal);
  const element = h("div.stack.column", h("h1.unseen", options.title), above, list.element);
  return { title: options.title, section: `#/${options.things}`, element };
}

function fieldsWith(own) {
  const field = (label, attributes) =>
    h("label.field", label, h("input", { ...VERBATIM, ...attributes }));
  return [
    field("Stream", { type: "search", name: "stream", placeholder: "part of a name" }),
    field("Labels", { type: "search", name: "label", placeholder: "job=web, zone=b" }),
    choice("Severity", "severity", SEVERITIES),
    own,
    field("From (UTC)", { type: "date", name: "since" }),
    field("To (UTC)", { type: "date", name: "until" }),
  ];
}

/** Turns what was typed into the parameters of a list. */
function parameters({ stream, label, since, until, ...rest }) {
  const name = stream.trim();
  return {
    ...rest,
    stream: !name || name.includes("*") ? name : `*${name}*`,
    label: labelsIn(label),
    since: since && `${since}T00:00:00Z`,
    until: until && `${until}T23:59:59.999999Z`,
  };
}

/** Reads labels as chips show them, or as a selector has them. */
function labelsIn(text) {
  const pairs = text.replace(/^\s*\{(.*)\}\s*$/, "$1").replace(/[\s,]+$/, "");
  const found = [...pairs.matchAll(LABEL)].map(({ groups }) => groups);
  if (pairs && (!found.length || found.some(({ operator }) => operator !== "=")))
    throw new ApiError("This filter takes only NAME=VALUE, without != or patterns.", 422);
  return found.map(({ name, quoted, bare }) => `${name}=${quoted ?? bare}`);
}
