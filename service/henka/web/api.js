// The public API, the token that it may need, and what the page says when it fails.

const trouble = document.getElementById("trouble");
const signIn = document.getElementById("sign-in");
const LOST = "Lost the connection to Henka. What is shown may be out of date. Trying again…";

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const token = () => sessionStorage.getItem("token") ?? localStorage.getItem("token");
export const streamPath = (name) => `v1/streams/${encodeURIComponent(name)}`;

/** A GET, or with a `body` a POST. A parameter may be a list, and is left out if empty. */
export async function request(path, parameters, { signal, body } = {}) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    [value].flat().map((each) => [name, each]),
  );
  const query = new URLSearchParams(pairs.filter(([, value]) => value || value === 0));
  const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
  const limited = AbortSignal.any([signal, !body && AbortSignal.timeout(30_000)].filter(Boolean));
  let response, answer;
  try {
    response = await fetch(`${path}?${query}`, {
      method: body ? "POST" : "GET",
      headers,
      body,
      signal: limited,
    });
    answer = await response.json();
  } catch {
    signal?.throwIfAborted();
    throw new ApiError(LOST, 0);
  }
  if (response.status === 401) askForToken();
  if (!response.ok) throw new ApiError(answer.detail ?? response.statusText, response.status);
  return answer;
}

/** Null where there is no such thing. */
export function orNull(error) {
  if (error.status === 404) return null;
  throw error;
}

const failures = new Map();

/** Run `work`, and show its failure for as long as that is the last outcome under this key. */
export async function watched(key, work) {
  try {
    await work();
    failures.delete(key);
  } catch (error) {
    if (error.name === "AbortError" || error.status === 401) failures.delete(key);
    else if (error instanceof ApiError)
      failures.set(key, error.status ? `Henka answered: ${error.message}` : LOST);
    else throw error;
  } finally {
    showFailure();
  }
}

export async function poll(work, milliseconds, signal) {
  signal.addEventListener("abort", () => failures.delete(work) && showFailure());
  for (let first = true; !signal.aborted; first = false) {
    if (first || !(document.hidden || !signIn.hidden)) await watched(work, work);
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}

function showFailure() {
  const message = failures.values().next().value ?? "";
  if (trouble.textContent !== message) trouble.textContent = message;
  trouble.hidden = !message;
}

function askForToken() {
  if (!signIn.hidden) return;
  if (token())
    document.getElementById("token-hint").textContent = "The server did not accept that token.";
  document.querySelector("main").hidden = true;
  signIn.hidden = false;
  signIn.token.focus();
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  for (const storage of [localStorage, sessionStorage]) storage.removeItem("token");
  // A header cannot hold other characters, and no token has them.
  const given = signIn.token.value.trim().replace(/[^!-~]/g, "?");
  (signIn.remember.checked ? localStorage : sessionStorage).setItem("token", given);
  location.reload();
});
