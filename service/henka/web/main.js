// Which view an address shows. #/alarms/ID and #/incidents/ID are the links that webhooks carry.

import { address, restoreScroll } from "./address.js";
import { alarmPath, orNull, poll, request } from "./api.js";
import { fill, h, missing } from "./dom.js";
import { start } from "./feed.js";
import { fileView } from "./views/file.js";
import { homeView } from "./views/home.js";
import { incidentView } from "./views/incident.js";
import { alarmsView, incidentsView } from "./views/lists.js";
import { streamView } from "./views/stream.js";

const main = document.querySelector("main");
const LISTS = new Map([
  ["incidents", incidentsView],
  ["alarms", alarmsView],
]);
let view, closing, finding;

function open(make) {
  const isFirst = !view;
  closing?.abort();
  closing = new AbortController();
  view = make(closing.signal);
  fill(main, view.element);
  document.title = `${view.title} · Henka`;
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === view.section ? "page" : null;
  if (!isFirst) main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function openStream(name, alarm, isReturn) {
  if (view?.stream !== name) open((signal) => streamView(name, signal));
  view.select(alarm, isReturn);
}

function openAlarm(id, isReturn) {
  const { signal } = (finding = new AbortController());

  async function find() {
    const alarm = await request(alarmPath(id), {}, { signal }).catch(orNull);
    finding.abort();
    if (alarm) openStream(alarm.stream, alarm, isReturn);
    else open(() => ({ title: "No such alarm", element: h("div", missing("alarm")) }));
  }

  poll(find, 2000, signal);
}

function route() {
  const [{ page, key }, isReturn] = [address(), restoreScroll()];
  finding?.abort();
  if (page === "streams" && key) openStream(key, null, isReturn);
  else if (page === "alarms" && key) openAlarm(key, isReturn);
  else if (page === "incidents" && key) open((signal) => incidentView(key, signal));
  else if (page !== "file") open(LISTS.get(page) ?? homeView);
  else {
    if (view?.section !== "#/file") open(fileView);
    view.select(isReturn);
  }
}

addEventListener("hashchange", route);
route();
start();
