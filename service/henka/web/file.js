// Try a file: the server reads it, runs the detector, and keeps nothing.

import { alarmDetail, alarmList } from "./alarms.js";
import { request } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, whole } from "./format.js";
import { showModel } from "./model.js";
import { Series } from "./series.js";
import { themeChanges } from "./theme.js";
import { timeline } from "./timeline.js";

const EVERY = [1e12, 1e9, 1e7, 1e6, 50_000, 5000, 500, 100]; // from the least sensitive
const SPIKES = { auto: "if the file has times", on: "on", off: "off" };
const MOST_BYTES = 8 * 2 ** 20;

export function fileView(signal) {
  const charts = timeline(signal);
  const link = (alarm) => `#/file/${alarm.id}`;
  const rail = alarmList({ link, whenEmpty: "No change found at this sensitivity." });
  const picker = h("input.unseen", { type: "file", onchange: () => open(picker.files[0]) });
  const invitation = h("strong", "Drop a CSV file here, or choose one");
  const drop = h(
    "label.drop",
    picker,
    invitation,
    h("span.quiet", "CSV, TSV, JSON or .xlsx, up to 8 MiB. Nothing is stored."),
  );
  const slider = h("input", {
    type: "range",
    min: 0,
    max: EVERY.length - 1,
    value: EVERY.indexOf(50_000),
    oninput: describe,
    onchange: detect,
  });
  const spikes = h(
    "select",
    { onchange: detect },
    Object.entries(SPIKES).map(([value, text]) => h("option", { value }, text)),
  );
  const [meaning, notes, detail, model] = [
    h("span.quiet"),
    h("div.stack", { role: "status" }),
    h("div.stack"),
    h("div.pair"),
  ];
  const hints = hintFields(() => {
    fill(streams);
    detect();
  });
  const streams = h("select", { onchange: detect });
  const chooser = h("label.row", { hidden: true }, h("strong", "Series"), streams);
  const more = h("details", h("summary", "Options for reading the file"), hints);
  const controls = h(
    "section.card",
    { hidden: true },
    chooser,
    h("label.row.sensitivity", h("strong", "Sensitivity"), slider, meaning),
    h("label.row", h("strong", "Spikes"), spikes),
    more,
  );
  const results = h(
    "div.split",
    { hidden: true },
    h("div.stack", detail, charts.element, model),
    rail.element,
  );
  let file, found, series, selectedId, running, shownStream;

  function describe() {
    const words = `aims at one false alarm in ${whole(EVERY[slider.value])} observations`;
    slider.setAttribute("aria-valuetext", words);
    fill(meaning, words);
  }

  function open(chosen) {
    if (!chosen) return;
    [file, found, picker.value] = [chosen, null, ""];
    hints.reset();
    fill(streams);
    drop.classList.add("filled");
    fill(invitation, file.name);
    controls.hidden = false;
    detect();
  }

  async function detect() {
    running?.abort();
    running = new AbortController();
    const given = Object.fromEntries(new FormData(hints));
    const parameters = {
      ...given,
      column: given.column.split(",").map((name) => name.trim()),
      by: given.by.split(",").map((name) => name.trim()),
      false_alarm_every: EVERY[slider.value],
      spikes: spikes.value,
    };
    results.setAttribute("aria-busy", true);
    fill(invitation, `${file.name}: reading…`);
    try {
      if (file.size > MOST_BYTES)
        throw new Error("This file is over 8 MiB. The command henka detect has no limit.");
      const isNew = !found || shownStream !== streams.value;
      const options = { body: file, signal: AbortSignal.any([signal, running.signal]) };
      let reply = await request("v1/detect", parameters, options);
      chooser.hidden = !reply.results;
      if (reply.results) {
        listStreams(reply.results);
        reply = await request("v1/detect", { ...parameters, stream: streams.value }, options);
      }
      [found, shownStream] = [reply, streams.value];
      [series, selectedId, results.hidden] = [new Series(found.observations, false), null, false];
      fill(
        invitation,
        `${file.name}: ${counted(found.count, "observation")} of ${found.columns.length > 3 ? `${found.columns.length} channels` : found.columns.join(", ")}, ${counted(found.alarms.length, "alarm")}`,
      );
      fill(
        notes,
        found.notes.map((note) => h("p.notice", note)),
      );
      showModel(model, found.model, series);
      draw();
      if (isNew) charts.zoomTo(null);
      history.replaceState(null, "", "#/file");
    } catch (error) {
      if (error.name === "AbortError") return;
      fill(invitation, file.name);
      fill(notes, h("p.notice.bad", error.message));
      results.hidden = true;
      more.open ||= error.message.includes("--");
    }
    notes.hidden = !notes.firstChild;
    results.removeAttribute("aria-busy");
  }

  /** Offer a file's series, those with the most alarms first, and keep the choice. */
  function listStreams(results) {
    const chosen = streams.value;
    const counts = Object.entries(results).map(([name, each]) => [name, each.alarms.length]);
    counts.sort((one, other) => other[1] - one[1]);
    fill(
      streams,
      counts.map(([value, count]) => h("option", { value }, `${value}: ${counted(count, "alarm")}`)),
    );
    if (chosen in results) streams.value = chosen;
  }

  function draw() {
    const alarms = found.alarms.toReversed();
    const selected = alarms.find((alarm) => alarm.id === selectedId);
    rail.show(alarms.slice(0, 500), selectedId);
    fill(detail, selected && alarmDetail(selected, "#/file", link)).hidden = !selected;
    charts.show(series, found.trace, alarms, selected);
    return selected;
  }

  function select(id) {
    selectedId = id;
    if (found) charts.zoomTo(draw());
    if (id) detail.scrollIntoView({ block: "nearest" });
  }

  // Anywhere on the page, since a miss would make the browser leave it for the file.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(
      type,
      (event) => {
        event.preventDefault();
        drop.classList.toggle("over", type === "dragover");
        if (type === "drop") open(event.dataTransfer.files[0]);
      },
      { signal },
    );
  }
  themeChanges.addEventListener("change", () => found && showModel(model, found.model, series), {
    signal,
  });
  describe();
  notes.hidden = true;
  return {
    title: "Try a file",
    isFile: true,
    select,
    element: h("div.stack", h("h1", "Try a file"), drop, controls, notes, results),
  };
}

/** Labelled as the command's options, because its messages name those. */
function hintFields(onchange) {
  const option = (name) => h("code", `--${name.replace("_", "-")}`);
  const text = (name, placeholder) =>
    h("label.field", option(name), h("input", { type: "text", name, placeholder }));
  const choice = (name, values) =>
    h(
      "label.field",
      option(name),
      h(
        "select",
        { name },
        h("option", { value: "" }, "as the file shows"),
        values.map((value) => h("option", value)),
      ),
    );
  const flag = (name) =>
    h("label", h("input", { type: "checkbox", name, value: "true" }), " ", option(name));
  return h(
    "form.hints",
    { onchange, onsubmit: (event) => event.preventDefault() },
    text("column", "all, or names with commas"),
    text("by", "as the file shows"),
    text("axis", "as the file shows"),
    text("sheet", "the longest"),
    choice("dates", ["day-first", "month-first", "year-first", "serial"]),
    choice("decimal", [".", ","]),
    text("timezone", "UTC"),
    text("encoding", "utf-8"),
    h("div.field", flag("each"), flag("untimed"), flag("keep_empty")),
  );
}
