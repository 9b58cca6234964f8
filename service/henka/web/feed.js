// The live feed of alarms, and the lists that it keeps up to date.

import { poll, request, token, watched } from "./api.js";

const connection = document.getElementById("connection");
const feed = new EventTarget();
const RECONNECT_MS = 1500;

export function connect() {
  const url = new URL("v1/alarms/ws", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const protocols = token()
    ? ["henka", `bearer.${encodeURIComponent(token()).replace(/[()]/g, "")}`]
    : [];
  const socket = new WebSocket(url, protocols);
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "hello") {
      show("live", "Live");
      watched(connect, () => {});
    }
    feed.dispatchEvent(new CustomEvent(message.type, { detail: message.alarm }));
  };
  socket.onclose = async () => {
    show("lost", "Reconnecting");
    // A browser hides why a socket failed. A request tells.
    await watched(connect, () => request("v1/alarms", { limit: 1 }));
    setTimeout(connect, RECONNECT_MS);
  };
}

/** Calls `show` with the newest alarms of one stream or of all, now and whenever they change. */
export function followAlarms(stream, limit, show, signal) {
  let alarms = [];
  let heard = []; // since the list was last asked for, which may not have them
  let outdated = true;
  let due = false;

  function merge(alarm) {
    const place = alarms.findIndex((each) => each.id === alarm.id);
    if (place < 0 && !alarm.revision)
      alarms = [{ ...alarm, heard: Date.now() }, ...alarms].slice(0, limit);
    else if (alarms[place]?.revision < alarm.revision) alarms[place] = alarm;
  }

  function hear({ detail: alarm }) {
    if (stream && alarm.stream !== stream) return;
    heard = [...heard.slice(-limit), alarm];
    merge(alarm);
    if (due) return;
    due = true; // a storm is drawn ten times a second
    setTimeout(() => ((due = false), signal.aborted || show(alarms)), 100);
  }

  async function load() {
    if (outdated) {
      [outdated, heard] = [false, []];
      try {
        ({ alarms } = await request("v1/alarms", { stream, limit }, { signal }));
      } catch (error) {
        outdated = true;
        throw error;
      }
      heard.forEach(merge);
    }
    show(alarms); // also because their ages move on
  }

  for (const type of ["alarm", "revision"]) feed.addEventListener(type, hear, { signal });
  for (const type of ["hello", "gap"])
    feed.addEventListener(type, () => (outdated = true), { signal });
  poll(load, 1000, signal);
}

function show(state, text) {
  connection.className = `status ${state}`;
  connection.textContent = text;
}
