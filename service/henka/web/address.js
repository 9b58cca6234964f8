// The page's address, which holds a view's filters and page, and the scroll position of each visit.
// So all of those survive a reload and Back.

const RESTORE_MS = 5000; // for a view to load and grow to its old height
let restoring = new AbortController();

/** Reads an address such as #/streams/NAME?severity=warning. */
export function address() {
  const [path, query] = location.hash.split(/\?(.*)/);
  // Not decodeURIComponent, which throws at a stray %.
  const [, page = "", key] = new URLSearchParams(`path=${path}`).get("path").split("/");
  return { path, page, key, query: new URLSearchParams(query) };
}

/** Gives a path with this visit's parameters, as changed. A value may be a list, or empty. */
export function withQuery(path, changes = {}) {
  const { query } = address();
  for (const [name, value] of Object.entries(changes)) {
    query.delete(name);
    for (const each of [value].flat().filter(Boolean)) query.append(name, each);
  }
  return `${path}${query.size ? `?${query}` : ""}`;
}

/** Changes parameters of this visit's address. */
export function remember(changes) {
  history.replaceState(history.state, "", withQuery(address().path || "#/", changes));
}

/** Scrolls to where an earlier visit was, once the view is tall enough. Tells if it was one. */
export function restoreScroll() {
  restoring.abort();
  if (!history.state) {
    history.replaceState(`scroll ${Math.random()}`, "");
    return false;
  }
  const top = Number(sessionStorage.getItem(history.state));
  const { signal } = (restoring = new AbortController());
  const growth = new ResizeObserver(() => scrollTo(0, top));
  const stop = restoring.abort.bind(restoring);
  growth.observe(document.body);
  signal.addEventListener("abort", () => growth.disconnect());
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, stop, { signal });
  setTimeout(stop, RESTORE_MS);
  return true;
}

/** Keeps the position of a list that scrolls by itself. Returns a function that restores it. */
export function keepScrollOf(list, name) {
  const key = () => `${history.state} ${name}`;
  list.addEventListener("scroll", () => sessionStorage.setItem(key(), list.scrollTop));
  return () => (list.scrollTop = Number(sessionStorage.getItem(key())));
}

history.scrollRestoration = "manual";
restoring.abort();
addEventListener("scroll", () => {
  if (restoring.signal.aborted && history.state) sessionStorage.setItem(history.state, scrollY);
});
