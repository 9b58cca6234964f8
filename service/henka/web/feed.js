// The live feed of alarms and incidents, which tells views when to load again.

import { isAskingForToken, token } from "./access.js";
import { poll, request, watched } from "./api.js";

const connection = document.getElementById("connection");
const feed = new EventTarget();
const RECONNECT_MS = 1500;
const PROBE_MS = 5000;
const AGEING_MS = 20_000; // a list says how long ago things happened

const probe = () => request("v1/alarms", { limit: 1 });

/** Opens the feed. It stays open while the store is down, so that is watched beside it. */
export function start() {
  connect();
  poll(probe, PROBE_MS, new AbortController().signal);
}

function connect() {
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
    feed.dispatchEvent(new CustomEvent("message", { detail: message }));
  };
  socket.onclose = async () => {
    if (!isAskingForToken()) show("lost", "Reconnecting");
    // A browser hides why a socket failed. A request tells.
    await watched(connect, probe);
    if (isAskingForToken()) show("", "Not connected");
    setTimeout(connect, RECONNECT_MS);
  };
}

/** Runs `load` now, and after each message that `concerns` it or that may follow lost ones.
 *
 * Returns a function that runs it again soon.
 */
export function follow(load, concerns, signal) {
  const reload = poll(load, AGEING_MS, signal);
  const hear = ({ detail }) =>
    (detail.type === "hello" || detail.type === "gap" || concerns(detail)) && reload();
  feed.addEventListener("message", hear, { signal });
  return reload;
}

function show(state, text) {
  connection.className = `status ${state}`;
  connection.textContent = text;
}
