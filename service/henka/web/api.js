// Requests to the public API, and what the page says when they fail.

import { askForToken, isAskingForToken, token } from "./access.js";

const trouble = document.getElementById("trouble");
const STALE = "What is shown may be out of date. Trying again…";
const READ_MS = 30_000;

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status; // 0 if no answer came
  }
}

export const streamPath = (name) => `v1/streams/${encodeURIComponent(name)}`;
export const alarmPath = (id) => `v1/alarms/${encodeURIComponent(id)}`;
export const incidentPath = (id) => `v1/incidents/${encodeURIComponent(id)}`;

/** Sends a request, and gives its JSON. A parameter may be a list, and is left out if empty. */
export async function request(path, parameters, { signal, method = "GET", body, json } = {}) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    [value].flat().map((each) => [name, each]),
  );
  const query = new URLSearchParams(pairs.filter(([, value]) => value || value === 0));
  const headers = {
    ...(token() && { Authorization: `Bearer ${token()}` }),
    ...(json && { "Content-Type": "application/json" }),
  };
  const limited = AbortSignal.any([signal, !body && AbortSignal.timeout(READ_MS)].filter(Boolean));
  let response, answer;
  try {
    const content = json ? JSON.stringify(json) : body;
    response = await fetch(`${path}?${query}`, { method, headers, body: content, signal: limited });
    answer = response.status === 204 ? null : await response.json();
  } catch {
    signal?.throwIfAborted();
    throw new ApiError("No answer came from Henka.", 0);
  }
  if (response.ok) return answer;
  if (response.status === 401) askForToken();
  if (response.status === 403 && token()) askForToken({ toWrite: true });
  throw new ApiError(answer.detail ?? response.statusText, response.status);
}

/** Gives null where there is no such thing. Pass it to `catch`. */
export function orNull(error) {
  if (error.status === 404) return null;
  throw error;
}

/** Makes a function that runs `work`. Calls that come meanwhile lead to one more run after it.
 *
 * A replay that is given up costs the server a process, so replays are waited for instead.
 */
export function oneAtATime(work) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work(() => isWanted);
      }
    } finally {
      isRunning = false;
    }
  };
}

const failures = new Map();

/** Runs work that will be tried again. Its failure is shown until that key next succeeds. */
export async function watched(key, work) {
  try {
    await work();
    failures.delete(key);
    return true;
  } catch (error) {
    if (error.name === "AbortError") failures.delete(key);
    else if (error instanceof ApiError) failures.set(key, `${causeOf(error)}. ${STALE}`);
    else throw error;
    return false;
  } finally {
    showFailure();
  }
}

function causeOf({ status, message }) {
  return status ? `Henka answered: ${message.replace(/\.$/, "")}` : "Lost the connection to Henka";
}

/** Runs `work` now, and then this long after each run, while the page is in view.
 *
 * Returns a function that brings the next run forward. Between runs it still rests for twice as
 * long as the last one took, so that a storm of events cannot make the page a load on the server.
 */
export function poll(work, milliseconds, signal) {
  let [isWanted, wake] = [false, () => {}];
  const pause = (length) => new Promise((resolve) => setTimeout(resolve, length));

  async function repeat() {
    for (let first = true; !signal.aborted; first = false) {
      const began = performance.now();
      isWanted = false;
      const isSkipped = !first && (document.hidden || isAskingForToken());
      const isDone = !isSkipped && (await watched(work, work));
      await pause(Math.min(100 + 2 * (performance.now() - began), milliseconds));
      if (!isWanted) {
        const woken = new Promise((resolve) => (wake = resolve));
        await Promise.race([woken, pause(isDone ? milliseconds : Math.min(milliseconds, 1000))]);
      }
    }
  }

  signal.addEventListener("abort", () => failures.delete(work) && showFailure());
  queueMicrotask(repeat); // once the caller has made all that `work` uses
  return () => {
    isWanted = true;
    wake();
  };
}

function showFailure() {
  if (isAskingForToken()) failures.clear();
  const message = failures.values().next().value ?? "";
  if (trouble.textContent !== message) trouble.textContent = message;
  trouble.hidden = !message;
}
