// Try a file: the server reads it, runs the detector, and keeps nothing.

import { address, remember } from "../address.js";
import { ApiError, oneAtATime, request } from "../api.js";
import { choice, fill, h } from "../dom.js";
import { counted } from "../format.js";
import { findings, wantedSeries } from "../parts/findings.js";
import { readerOptions } from "../parts/reader.js";
import { sensitivitySlider } from "../parts/sensitivity.js";

const SPIKES = { auto: "if the file has times", on: "on", off: "off" };
const MOST_BYTES = 8 * 2 ** 20;
const SAMPLE = "web/sample.csv";
const FIRST_PAGES = { alarms_after: null, incidents_after: null };
let kept;

/** Gives the view, which is made once, so that it keeps its file while others are open. */
export function fileView(signal) {
  kept ??= newView();
  // Anywhere on the page, since a miss would make the browser leave it for the file.
  for (const type of ["dragover", "dragleave", "drop"])
    addEventListener(type, kept.ondrag, { signal });
  return kept;
}

function newView() {
  const picker = h("input.unseen", { type: "file", onchange: () => open(picker.files[0]) });
  const invitation = h("strong", "Drop a file here, or choose one");
  const limits = h("span.quiet", "CSV, TSV, JSON or .xlsx, up to 8 MiB. Nothing is stored.");
  const drop = h("label.drop", picker, invitation, limits);
  const sample = h(
    "div.row",
    h("button", { type: "button", onclick: openSample }, "Try a sample"),
    h("a", { href: SAMPLE, download: "" }, "Download it to see its layout"),
  );
  const [slider, reader] = [sensitivitySlider(rerun), readerOptions(rerun)];
  const spikes = choice("Spikes", "spikes", SPIKES);
  const more = h("details", h("summary", "Options for reading the file"), reader.element);
  const controls = h("section.card", { hidden: true }, slider.element, spikes, more);
  const notes = h("div.stack", { role: "status", hidden: true });
  const results = findings(new AbortController().signal);
  const element = h(
    "div.stack",
    h("h1", "Try a file"),
    drop,
    sample,
    notes,
    controls,
    results.element,
  );
  let file, found; // `file` has a `name` and `bytes`; `found` is what `results.show` takes

  async function open(chosen) {
    if (!chosen) return;
    picker.value = "";
    drop.classList.add("filled");
    [file, results.element.hidden, controls.hidden] = [null, true, true];
    fill(invitation, chosen.name);
    if (chosen.size > MOST_BYTES)
      return fail("This file is over 8 MiB. The command henka detect has no limit.");
    // Read now, because a browser refuses to send a file that has changed since it was chosen.
    const bytes = await chosen.arrayBuffer().catch(() => null);
    if (!bytes) return fail("The browser could not read this. It may be a folder.");
    [file, controls.hidden] = [{ name: chosen.name, bytes }, false];
    reader.element.reset();
    remember({ alarm: null, series: null });
    rerun();
  }

  async function openSample() {
    const response = await fetch(SAMPLE).catch(() => null);
    if (response?.ok) open(new File([await response.blob()], "sample.csv"));
    else fail("No answer came from Henka.");
  }

  function rerun() {
    found = null;
    remember(FIRST_PAGES);
    update();
  }

  const update = oneAtATime(async (isOutdated) => {
    const [asked, known] = [file, found];
    if (!asked || !element.isConnected) return;
    results.element.ariaBusy = true;
    fill(invitation, `${asked.name}: reading…`);
    try {
      const answer = await detect(asked.bytes, known?.fleet, isOutdated);
      if (isOutdated() || asked !== file) return;
      found = answer;
      const namesOption = (answer.fleet ?? answer.one).notes.some((note) => note.includes("--"));
      if (namesOption && !asked.wasRead) more.open = true;
      asked.wasRead = true;
      draw();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (isOutdated() || asked !== file) return;
      fill(invitation, asked.name);
      fail(error.message, !error.status || error.status >= 500);
    }
  });

  /** Runs the detector on the file. Of several series, it then asks for one in full. */
  async function detect(body, knownFleet, isOutdated) {
    const settings = { false_alarm_every: slider.every(), spikes: spikes.control.value };
    const parameters = { ...reader.values(), ...settings };
    const post = (more) =>
      request("v1/detect", { ...parameters, ...more }, { method: "POST", body });
    const all = knownFleet ?? (await post({}));
    if (!all.results || isOutdated()) return { one: all };
    const name = wantedSeries(all);
    return { fleet: all, name, one: await post({ stream: name }) };
  }

  function draw() {
    const all = found.fleet ?? found.one;
    fill(invitation, `${file.name}: ${contents(found)}, ${counted(all.alarms.length, "alarm")}`);
    fill(
      notes,
      all.notes.map((note) => h("p.notice", note)),
    ).hidden = !all.notes.length;
    results.element.ariaBusy = false;
    results.show(found);
  }

  function fail(message, mayPass = false) {
    const retry = mayPass && h("button", { type: "button", onclick: update }, "Try again");
    fill(notes, h("p.notice.bad", message, " ", retry)).hidden = false;
    results.element.hidden = true;
    more.open ||= message.includes("--");
  }

  async function select(isReturn) {
    if (!file) return;
    if (found && (!found.fleet || found.name === wantedSeries(found.fleet))) draw();
    else await update();
    if (address().query.has("alarm") && !isReturn) results.reveal();
  }

  function ondrag(event) {
    event.preventDefault();
    drop.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") open(event.dataTransfer.files[0]);
  }

  spikes.className = "row";
  spikes.addEventListener("change", rerun);
  return { title: "Try a file", section: "#/file", element, select, ondrag };
}

function contents({ fleet, one: { count, columns } }) {
  if (fleet) return `${Object.keys(fleet.results).length.toLocaleString("en-US")} series`;
  const names = columns.length > 3 ? `${columns.length} channels` : columns.join(", ");
  return `${counted(count, "observation")} of ${names}`;
}
