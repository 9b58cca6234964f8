// The table of streams. The server searches and pages it, so its length does not matter.

import { token } from "../access.js";
import { orNull, poll, request, streamPath } from "../api.js";
import { Series, extent } from "../charts/series.js";
import { VERBATIM, chips, fill, h, refresh } from "../dom.js";
import { counted, raised } from "../format.js";
import { LATENT_DIMENSION, ORDER, statusText } from "../terms.js";
import { alarmLink, summary } from "./alarms.js";
import { filterForm, pager } from "./paging.js";

const PAGE = 25;
const SPARK = 300;
const HEADINGS = ["Stream", "Status", "Order", "Latent", "Recent", "Last alarm"];

export const streamLink = (name) => `#/streams/${encodeURIComponent(name)}`;

export function streamTable(signal) {
  const get = (path, parameters) => request(path, parameters, { signal });
  const details = new Map(); // by name: what a row needs beside the stream
  const [total, rows, welcome] = [h("span.quiet"), h("tbody"), h("div", { hidden: true })];
  const search = h("input.search", {
    ...VERBATIM,
    type: "search",
    name: "search",
    placeholder: "Search names and labels  ( / )",
    "aria-label": "Search names and labels",
  });
  const pages = pager("streams_after", () => reload());
  const filters = filterForm(search, pages, () => reload());
  const head = h(
    "tr",
    HEADINGS.map((text, i) => h(i === 2 || i === 3 ? "th.number" : "th", text)),
  );
  const table = h(
    "section.card.flush.list",
    { "aria-label": "Streams", hidden: true },
    h("div.row", h("h2", "Streams"), total, h("div.push", filters.element)),
    h("table.streams", h("thead", head), rows),
    pages.element,
    h("p.quiet.small", `${ORDER} ${LATENT_DIMENSION}`),
  );

  async function load() {
    const wanted = () => ({ ...filters.values(), after: pages.start(), limit: PAGE });
    const asked = wanted();
    const isOutdated = () => JSON.stringify(asked) !== JSON.stringify(wanted());
    const page = await get("v1/streams", asked);
    if (isOutdated()) return reload();
    draw(page);
    await Promise.all(page.streams.map((stream) => describe(stream).catch(orNull)));
    for (const name of details.keys())
      if (!page.streams.some((each) => each.name === name)) details.delete(name);
    if (!isOutdated()) draw(page);
  }

  async function describe({ name, incarnation, count, alarm_count, settings }) {
    const version = [incarnation, count, settings.counter].join();
    if (details.get(name)?.version === version) return;
    const [history, found] = await Promise.all([
      get(`${streamPath(name)}/observations`, { limit: SPARK }),
      alarm_count && get("v1/alarms", { stream: name, limit: 1 }),
    ]);
    const series = Series.ofPage(history, settings.counter);
    details.set(name, { version, series, alarm: found.alarms?.[0] });
  }

  function draw(page) {
    fill(total, `${search.value.trim() ? "among " : ""}${counted(page.total, "stream")}`);
    if (page.total || !welcome.firstChild) fill(welcome, !page.total && firstSteps());
    [table.hidden, welcome.hidden] = [!page.total, page.total > 0];
    pages.show(page.next);
    const none = page.next ? "No match so far. Next searches further." : "No stream matches.";
    const shown = page.streams.map((stream) => row(stream, details.get(stream.name) ?? {}));
    refresh(
      rows,
      shown.length ? shown : [h("tr", h("td.quiet", { colspan: HEADINGS.length }, none))],
    );
  }

  function focusSearch(event) {
    if (event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    search.focus();
  }

  addEventListener("keydown", focusSearch, { signal });
  const reload = poll(load, 2000, signal);
  return h("div", welcome, table);
}

function row(stream, { series, alarm }) {
  const dimension = stream.latent_dimension;
  return h(
    "tr",
    h("td", h("a", { href: streamLink(stream.name) }, stream.name), chips(stream.labels, 4)),
    h("td", h(`span.status.${stream.status}`, statusText(stream.status))),
    h("td.number", { "data-label": "order" }, stream.order),
    dimension === null
      ? h("td.number.quiet.absent", "–")
      : h("td.number", { "data-label": "latent" }, dimension),
    h("td", sparkline(series, alarm, stream.segment_start_index)),
    h(
      "td.last.small",
      alarm
        ? h(
            `a.${alarm.severity}`,
            { href: alarmLink(alarm) },
            h("strong", raised(alarm)),
            ` · ${alarm.severity} · `,
            summary(alarm),
          )
        : h("span.quiet", stream.alarm_count ? "" : "None"),
    ),
  );
}

/** Draws the channel that led the last alarm, or else the first, with a new regime shaded. */
function sparkline(series, alarm, regimeStart) {
  const lead = series?.names?.indexOf(alarm?.channels[0]?.name) ?? -1;
  const values = series?.columns[Math.max(lead, 0)] ?? [];
  const [low, high] = extent(values);
  const height = (value) => (high > low ? (100 * (high - value)) / (high - low) : 50).toFixed(1);
  const points = values.flatMap((value, i) => (value === null ? [] : [`${i},${height(value)}`]));
  const [width, since] = [Math.max(values.length - 1, 1), regimeStart - series?.start];
  return h(
    "svg.spark",
    { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
    since > 0 && since < width && h("rect", { x: since, width: width - since, height: 100 }),
    points.length > 0 && h("path", { d: `M${points[0]}L${points.join(" ")}` }),
  );
}

function firstSteps() {
  const lines = [
    `curl ${new URL("v1/streams/latency/observations", location.href)}`,
    token() && '-H "Authorization: Bearer $HENKA_WRITE_TOKEN"',
    `-H 'Content-Type: application/json' -d '{"value": 41.5}'`,
  ];
  return h(
    "section.card",
    h("h2", "No streams yet"),
    h("p", "Send a first observation, and its stream appears here:"),
    h("pre", { tabindex: 0 }, lines.filter(Boolean).join(" \\\n  ")),
    h(
      "p.quiet",
      "Or ",
      h("a", { href: "#/file" }, "try a file"),
      ", or run ",
      h("code", "henka serve --demo"),
      " to see generated streams.",
    ),
  );
}
