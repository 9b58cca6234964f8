// Where alarms and markers lie on a series' axis, and the marks that they leave on a chart.

import { seconds, shortened } from "../format.js";

/** Places an alarm. One from beyond the series' ends goes by its times, if the axis has any. */
export function markOf(alarm, series, isSelected = false) {
  const place = (index, time) =>
    (series.timed && time ? seconds(time) : series.place(index)) ??
    (index < series.start ? -Infinity : Infinity);
  return {
    alarm,
    isSelected,
    onset: place(alarm.onset_index, alarm.onset_time),
    detection: place(alarm.detected_index, alarm.detected_time),
    end: alarm.end_index === null ? Infinity : place(alarm.end_index, alarm.end_time),
    colour: alarm.severity === "info" ? "quiet" : "alarm",
  };
}

/** Draws lines for a change. A spike gets a triangle, since a line would hide its values. */
export function drawMarks(pen, marks) {
  const hasSelection = marks.some((mark) => mark.isSelected);
  for (const { alarm, onset, detection, end, colour, isSelected } of marks) {
    const style = {
      width: isSelected ? 1.8 : 1.1,
      opacity: isSelected ? 1 : hasSelection ? 0.4 : 0.75,
    };
    if (alarm.kind === "spike") pen.triangle(onset, colour, { half: isSelected ? 6 : 4.5 });
    else if (alarm.kind === "absent") pen.shade(onset, end, colour, 0.12);
    else {
      pen.upright(onset, colour, style);
      pen.upright(detection, colour, { ...style, dash: [2, 3] });
    }
  }
}

/** Tells how far the axis must reach for a mark. An absence goes on after the last observation. */
export function reachOf({ alarm, detection, end }, series) {
  const isAbsence = alarm.kind === "absent" && series.timed;
  const reach = isAbsence ? Math.max(detection, Math.min(end, Date.now() / 1000)) : detection;
  return Number.isFinite(reach) ? reach : -Infinity;
}

/** Lists the keys to what `drawMarks` and `drawMarkers` draw, and to the spans of `figures`. */
export function keysOf(alarms, markers, figures) {
  const has = (kind) => alarms.some((alarm) => alarm.kind === kind);
  const hasLines = alarms.some(({ kind }) => kind !== "spike" && kind !== "absent");
  const [before, after] = figures?.sides ?? [];
  return [
    hasLines && ["onset", "onset"],
    hasLines && ["detection", "raised"],
    has("spike") && ["spike", "spike"],
    has("absent") && ["span", "not sending"],
    before?.isKnown && before.name === "Before" && ["before", "span of Before"],
    after?.isKnown && ["span", `span of ${after.name}`],
    figures?.expected &&
      (figures.isReturn
        ? ["lasted", "expected had the change lasted"]
        : ["expected", "expected, with its usual band"]),
    markers.length > 0 && ["marker", "marker"],
  ].filter(Boolean);
}

export function drawMarkers(pen, markers, isLabelled) {
  markers.forEach(({ time, text }) => {
    pen.upright(seconds(time), "good", { dash: [6, 3], width: 1.4 });
    if (isLabelled) pen.label(shortened(text, 28), seconds(time), null, "good", { isLeft: true });
  });
}

/** Tells whether a marker concerns a stream: it has no labels, or agrees in all that they share. */
export function concerns(marker, labels) {
  const names = Object.keys(marker.labels);
  const shared = names.filter((name) => Object.hasOwn(labels, name));
  return (
    !names.length ||
    (shared.length > 0 && shared.every((name) => labels[name] === marker.labels[name]))
  );
}
