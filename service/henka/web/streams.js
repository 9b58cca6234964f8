// The list of streams. The server searches and pages it, so its length does not matter.

import { alarmLink, alarmList, summary } from "./alarms.js";
import { orNull, poll, request, streamPath, token, watched } from "./api.js";
import { chips, fill, h, refresh } from "./dom.js";
import { followAlarms } from "./feed.js";
import { counted, raised } from "./format.js";
import { Series, extent } from "./series.js";

const PAGE = 25;
const SPARK = 300;
const place = { search: "", starts: [""] }; // kept while another view is open

export function streamsView(signal) {
  const details = new Map(); // by name: what a row needs beside the stream
  const rail = alarmList({
    named: true,
    whenEmpty: "No alarms yet. They appear here as they are raised.",
  });
  const [total, rows, welcome] = [h("span.quiet"), h("tbody"), h("div")];
  const previous = h("button", { onclick: () => turn(place.starts.slice(0, -1)) }, "← Previous");
  const next = h("button", { onclick: () => turn([...place.starts, page.next]) }, "Next →");
  const pager = h("div.row", { hidden: true }, previous, next);
  const search = h("input.search.push", {
    type: "search",
    placeholder: "Search names and labels  ( / )",
    "aria-label": "Search names and labels",
    value: place.search,
    oninput() {
      place.search = search.value;
      clearTimeout(typing);
      typing = setTimeout(() => turn([""]), 150);
    },
  });
  const headings = ["Stream", "Status", "Order", "Latent", "Recent", "Last alarm"];
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((text, i) => h(i === 2 || i === 3 ? "th.number" : "th", text)),
    ),
  );
  const table = h("div.card.flush", { hidden: true }, h("table.streams", head, rows));
  let page, typing, loading;

  function turn(starts) {
    place.starts = starts;
    next.disabled = true;
    watched(load, load);
  }

  async function load() {
    loading?.abort();
    loading = new AbortController();
    const options = { signal: AbortSignal.any([signal, loading.signal]) };
    page = await request(
      "v1/streams",
      { search: place.search, after: place.starts.at(-1), limit: PAGE },
      options,
    );
    draw();
    await Promise.all(page.streams.map((stream) => describe(stream, options).catch(orNull)));
    for (const name of details.keys())
      if (!page.streams.some((each) => each.name === name)) details.delete(name);
    draw();
  }

  async function describe({ name, incarnation, count, alarm_count, settings }, options) {
    const version = [incarnation, count, settings.counter].join();
    if (details.get(name)?.version === version) return;
    const [history, found] = await Promise.all([
      request(`${streamPath(name)}/observations`, { limit: SPARK }, options),
      alarm_count && request("v1/alarms", { stream: name, limit: 1 }, options),
    ]);
    details.set(name, {
      version,
      series: new Series(history, settings.counter),
      alarm: found.alarms?.[0],
    });
  }

  function draw() {
    fill(
      total,
      page.total > 0 && `${place.search.trim() ? "among " : ""}${counted(page.total, "stream")}`,
    );
    if (page.total || !welcome.firstChild) fill(welcome, !page.total && firstSteps());
    table.hidden = search.hidden = !page.total;
    welcome.hidden = page.total > 0;
    pager.hidden = !page.next && place.starts.length === 1;
    [previous.disabled, next.disabled] = [place.starts.length === 1, !page.next];
    const none = page.next ? "No match so far. Next searches further." : "No stream matches.";
    const shown = page.streams.map((stream) => row(stream, details.get(stream.name) ?? {}));
    refresh(
      rows,
      shown.length ? shown : [h("tr", h("td.quiet", { colspan: headings.length }, none))],
    );
  }

  function focusSearch(event) {
    if (event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    search.focus();
  }

  addEventListener("keydown", focusSearch, { signal });
  poll(load, 2000, signal);
  followAlarms(null, 50, rail.show, signal);
  const content = h(
    "div.stack",
    h("div.row", h("h1", "Streams"), total, search),
    welcome,
    table,
    pager,
  );
  return { title: "Streams", element: h("div.split", content, rail.element) };
}

function row(stream, { series, alarm }) {
  const dimension = stream.latent_dimension;
  return h(
    "tr",
    h(
      "td",
      h("a", { href: `#/streams/${encodeURIComponent(stream.name)}` }, stream.name),
      chips(stream.labels, 4),
    ),
    h("td", h(`span.status.${stream.status}`, stream.status)),
    h("td.number", { "data-label": "order" }, stream.order),
    dimension === null
      ? h("td.number.quiet.absent", "–")
      : h("td.number", { "data-label": "latent" }, dimension),
    h("td", sparkline(series, stream.segment_start_index)),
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

/** Of the first channel, with a new regime shaded. */
function sparkline(series, regimeStart) {
  const values = series?.columns[0] ?? [];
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
