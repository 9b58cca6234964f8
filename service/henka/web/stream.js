// One stream, live, with one of its alarms selected or none.

import { alarmDetail, alarmList } from "./alarms.js";
import { orNull, poll, request, streamPath } from "./api.js";
import { chips, fill, h, refresh } from "./dom.js";
import { followAlarms } from "./feed.js";
import { duration, figure, whole } from "./format.js";
import { showModel } from "./model.js";
import { Series } from "./series.js";
import { themeChanges } from "./theme.js";
import { timeline } from "./timeline.js";

const SHOWN = 10_000;
const TRACED = ["evidence_bits", "threshold_bits", "order", "latent_dimension"];
const RETRACE_AFTER = 64; // observations in one poll, whose evidence a line between polls would hide
const RETRACE_MS = 10_000;

export function streamView(name, signal) {
  const get = (path, parameters = {}) => request(streamPath(name) + path, parameters, { signal });
  const rail = alarmList({ whenEmpty: "No alarms on this stream." });
  const charts = timeline(signal);
  const [heading, facts, detail, model] = [
    h("div.row", h("h1", name)),
    h("dl.facts"),
    h("div.stack"),
    h("div.pair"),
  ];
  const remark = h("p.notice", { hidden: true });
  const content = h("div.stack", { hidden: true }, charts.element, model);
  let stream,
    series,
    trace,
    learnt,
    selected,
    alarms = [],
    mustZoom = false,
    tracedAt = 0,
    isCoarse = false;

  async function load() {
    const [before, now] = [stream, await get("").catch(orNull)];
    const isAnother =
      !series ||
      !now ||
      now.incarnation !== before.incarnation ||
      now.count < series.end ||
      JSON.stringify(now.settings) !== JSON.stringify(before.settings);
    if (isAnother || now.count - series.end > SHOWN) series = trace = null;
    stream = now;
    if (stream?.count && (!series || stream.count > series.end)) {
      const page = await get(
        "/observations",
        series ? { start_index: series.end } : { limit: SHOWN },
      );
      if (series && page.start_index === series.end) extend(page);
      else [series, trace] = [new Series(page, stream.settings.counter), null];
      draw();
      learnt = await get("/model");
      showModel(model, learnt, series);
    }
    if (series && (!trace || (isCoarse && Date.now() - tracedAt > RETRACE_MS))) {
      [trace, tracedAt, isCoarse] = [await get("/trace"), Date.now(), false];
    }
    draw();
  }

  function extend(page) {
    series.extend(page);
    series.keepLast(SHOWN);
    isCoarse ||= page.values.length > RETRACE_AFTER;
    if (trace) addToTrace(stream.count - 1, stream);
  }

  function addToTrace(index, readings) {
    const place = trace.indices.findLastIndex((each) => each <= index);
    if (place < 0 || trace.indices[place] === index) return;
    for (const key of TRACED)
      trace[key].splice(place + 1, 0, key in readings ? readings[key] : trace[key][place]);
    trace.indices.splice(place + 1, 0, index);
    if (trace.indices.length > SHOWN) for (const key of ["indices", ...TRACED]) trace[key].shift();
  }

  function draw() {
    selected = alarms.find((alarm) => alarm.id === selected?.id) ?? selected;
    rail.show(alarms, selected?.id);
    refresh(detail, [selected && alarmDetail(selected, `#/streams/${encodeURIComponent(name)}`)]);
    detail.hidden = !selected;
    if (stream === undefined) return;
    refresh(heading, [
      h("h1", name),
      stream && h(`span.status.${stream.status}`, stream.status),
      stream && chips(stream.labels),
    ]);
    refresh(
      facts,
      stream
        ? factsOf(stream, series).map(([term, text]) => h("div", h("dt", term), h("dd", text)))
        : [],
    );
    const isOwn = (alarm) => alarm.id.startsWith(stream.incarnation);
    const isGone =
      series && selected && (!isOwn(selected) || selected.detected_index < series.start);
    const words = !stream
      ? "There is no such stream. It may have been deleted, or have expired."
      : !stream.count
        ? "This stream has no observations yet."
        : isGone && "This alarm is from before the observations that are shown.";
    fill(remark, words).hidden = !words;
    content.hidden = !series;
    if (!series) return;
    const own = alarms.filter(isOwn);
    // A poll seldom falls on the observation that raised an alarm.
    if (trace)
      for (const { detected_index, evidence_bits } of own)
        addToTrace(detected_index, { evidence_bits });
    charts.show(
      series,
      trace,
      selected && isOwn(selected) && !own.includes(selected) ? [...own, selected] : own,
      selected,
    );
    if (mustZoom) charts.zoomTo(isGone ? null : selected);
    mustZoom = false;
  }

  function select(alarm) {
    if (!alarm && detail.contains(document.activeElement))
      charts.element.focus({ preventScroll: true });
    [selected, mustZoom] = [alarm, true];
    draw();
    if (alarm) detail.scrollIntoView({ block: "nearest" });
  }

  function hear(found) {
    const isSame = found.length === alarms.length && found.every((alarm, i) => alarm === alarms[i]);
    alarms = [...found];
    if (isSame) rail.show(alarms, selected?.id);
    else draw();
  }

  themeChanges.addEventListener(
    "change",
    () => learnt && series && showModel(model, learnt, series),
    { signal },
  );
  poll(load, 1000, signal);
  followAlarms(name, 200, hear, signal);
  detail.hidden = true;
  const element = h(
    "div.split",
    h("div.stack", heading, facts, remark, detail, content),
    rail.element,
  );
  return { title: name, stream: name, element, select };
}

/** In time if the stream has any, by its usual step. */
function periodOf({ period }, series) {
  const steps = series?.timed
    ? series.x
        .slice(-99)
        .map((x, i, all) => x - all[i - 1])
        .slice(1)
    : [];
  const usual = steps.sort((a, b) => a - b)[steps.length >> 1];
  return usual ? duration(period * usual) : `${figure(period)} observations`;
}

function factsOf(stream, series) {
  const dimension =
    stream.latent_dimension === null
      ? "not yet known"
      : `${stream.latent_dimension}${stream.latent_provisional ? " (provisional)" : ""}`;
  const every = stream.settings.false_alarm_every;
  return [
    ["Observations", whole(stream.count)],
    ["Order", stream.order],
    stream.channels && ["Latent dimension", dimension],
    ["Period", stream.period ? periodOf(stream, series) : stream.young ? "too young" : "none"],
    ["Evidence", `${stream.evidence_bits.toFixed(1)} of ${stream.threshold_bits.toFixed(1)} bits`],
    ["Alarms", whole(stream.alarm_count)],
    ["One false alarm in", typeof every === "number" ? whole(every) : every],
  ].filter(Boolean);
}
