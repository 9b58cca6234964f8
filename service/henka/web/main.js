// Which view an address shows. #/alarms/ID and #/incidents/ID are the links that webhooks carry.

import { orNull, poll, request } from "./api.js";
import { fill, h } from "./dom.js";
import { connect } from "./feed.js";
import { fileView } from "./file.js";
import { incidentView } from "./incident.js";
import { streamView } from "./stream.js";
import { streamsView } from "./streams.js";

const main = document.querySelector("main");
let view, closing, finding;

function open(make) {
  const isFirst = !view;
  closing?.abort();
  closing = new AbortController();
  view = make(closing.signal);
  fill(main, view.element);
  document.title = `${view.title} · Henka`;
  for (const [id, isCurrent] of [
    ["to-streams", !view.isFile],
    ["to-file", view.isFile],
  ]) {
    document.getElementById(id).ariaCurrent = isCurrent ? "page" : null;
  }
  if (!isFirst) main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function openStream(name, alarm) {
  if (view?.stream !== name) open((signal) => streamView(name, signal));
  view.select(alarm);
}

function openAlarm(id) {
  const { signal } = (finding = new AbortController());
  const words = "There is no such alarm. It may have expired, or belong to another server.";
  const missing = () => ({
    title: "No such alarm",
    element: h("p.notice", words, " ", h("a", { href: "#/" }, "See the streams")),
  });

  async function find() {
    const alarm = await request(`v1/alarms/${encodeURIComponent(id)}`, {}, { signal }).catch(
      orNull,
    );
    finding.abort();
    if (alarm) openStream(alarm.stream, alarm);
    else open(missing);
  }

  poll(find, 2000, signal);
}

function route() {
  // Not decodeURIComponent, which throws at a stray %.
  const [, page, key] = new URLSearchParams(`path=${location.hash}`).get("path").split("/");
  finding?.abort();
  if (page === "streams" && key) openStream(key, null);
  else if (page === "alarms" && key) openAlarm(key);
  else if (page === "incidents" && key) open((signal) => incidentView(key, signal));
  else if (page !== "file") open(streamsView);
  else if (view?.isFile) view.select(key);
  else open(fileView);
}

addEventListener("hashchange", route);
route();
connect();
