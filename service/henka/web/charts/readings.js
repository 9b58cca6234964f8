// The panels of what the detector had at each observation: evidence, order and dimension.

import { h } from "../dom.js";
import { figure } from "../format.js";
import { EVIDENCE, LATENT_DIMENSION, NO_ONSET, ORDER, VETOES } from "../terms.js";
import { colour } from "../theme.js";
import { AXIS_WIDTH, axis, line } from "./axes.js";
import { drawMarks } from "./marks.js";
import { countBelow, extent } from "./series.js";

const HEADROOM = 1.5; // a sharp change has many times the evidence needed, so the axis stops early
const MOST_RECORDED_BITS = 63.75;
const VETO_DELAY = 2; // observations after a crossing ends, by which its veto is logged

export const bits = (number) => `${figure(Number(number.toFixed(1)), 5)} bits`;

/** Makes the panels for `stack.js`, or none if the trace has nothing of this series. */
export function readingPanels(trace, series, marks) {
  const part = [series.start, series.end].map((index) => countBelow(trace.indices, index));
  if (part[0] === part[1]) return [];
  const column = (name) => trace[name].slice(...part);
  const x = column("indices").map((index) => series.place(index));
  const models = series.names ? [highestOrderPanel, dimensionPanel] : [orderPanel];
  return [
    evidencePanel(x, column, trace.findings, marks),
    ...models.map((panel) => panel(x, column, marks)),
  ];
}

function evidencePanel(x, column, findings, marks) {
  const [indices, evidence, threshold] = ["indices", "evidence_bits", "threshold_bits"].map(column);
  const raised = marks.flatMap((mark) => alarmPoint(mark, indices, evidence) ?? []);
  const points = [...raised, ...heldPoints(indices, evidence, threshold, findings, raised)];
  return {
    key: "evidence",
    heading: h("h2", "Evidence"),
    note: `${EVIDENCE} The dashed line is the threshold. A dot is an alarm, which a very large move raises even below that. A ring is evidence that was held back: point at it to see why.`,
    height: 104,
    data: [x, evidence, threshold],
    range: () => [0, HEADROOM * extent(threshold)[1]],
    axis: axis({ size: AXIS_WIDTH, space: 26 }),
    lines: [
      line("accent", { fill: () => colour("accent", 0.12), width: 1 }),
      line("alarm", { dash: [5, 4], width: 1 }),
    ],
    over(pen) {
      for (const { i, mark } of points) pen.dot(x[i], evidence[i], mark?.colour ?? "quiet", !mark);
      for (const { i, mark } of raised)
        if (mark.isSelected) pen.label(bits(evidence[i]), x[i], evidence[i], mark.colour);
    },
    read(at, reach) {
      const distance = ({ i }) => Math.abs(x[i] - x[at]);
      const near = points.filter((point) => distance(point) <= reach);
      const { i = at, mark, why } = near.sort((a, b) => distance(a) - distance(b))[0] ?? {};
      const amount = `${evidence[i] === MOST_RECORDED_BITS ? "over " : ""}${bits(evidence[i])}`;
      const outcome = mark ? " · an alarm" : why ? ` · held back: ${why}` : "";
      return `${amount}, threshold ${threshold[i].toFixed(1)}${outcome}`;
    },
  };
}

/** Finds where an alarm got its evidence, which for a spike that lasted is after it was raised. */
function alarmPoint(mark, indices, evidence) {
  const { detected_index, revised_index, evidence_bits, kind } = mark.alarm;
  const [first, stop] = [detected_index, revised_index + 1].map((n) => countBelow(indices, n));
  const offset = kind === "absent" ? -1 : evidence.slice(first, stop).indexOf(evidence_bits);
  return offset < 0 ? null : { i: first + offset, mark };
}

/** Finds the peak of each run above the threshold that raised no alarm, and the reason. */
function heldPoints(indices, evidence, threshold, findings, raised) {
  const [points, places] = [[], findings.map(({ index }) => index)];
  const alarms = raised.map(({ i }) => i).sort((a, b) => a - b);
  for (let i = 0; i < indices.length; i++) {
    if (evidence[i] < threshold[i]) continue;
    let [first, peak] = [i, i];
    while (evidence[i + 1] >= threshold[i + 1]) if (evidence[++i] > evidence[peak]) peak = i;
    const part = [indices[first], indices[i] + VETO_DELAY + 1].map((n) => countBelow(places, n));
    const vetoes = findings.slice(...part).map(({ vetoed_by }) => vetoed_by);
    const isOpen = i === indices.length - 1 && !vetoes.length;
    if (isOpen || vetoes.includes(null) || alarms[countBelow(alarms, first)] <= i) continue;
    points.push({ i: peak, why: vetoes.length ? (VETOES[vetoes[0]] ?? vetoes[0]) : NO_ONSET });
  }
  return points;
}

function orderPanel(x, column, marks) {
  const orders = column("order");
  return {
    ...stepsPanel([x, orders], marks),
    key: "order",
    heading: h("h2", "Order"),
    note: ORDER,
    lines: [stepped("accent", { width: 1.8 })],
    read: (i) => figure(orders[i]),
  };
}

function highestOrderPanel(x, column, marks) {
  return {
    ...orderPanel(x, column, marks),
    key: "highest order",
    heading: h("h2", "Highest order"),
    note: `${ORDER} This is the highest of any channel, or 1 if the channels are not tracked one by one.`,
    hasXAxis: false,
  };
}

function dimensionPanel(x, column, marks) {
  const [settled, isProvisional] = ["settled_dimension", "latent_provisional"].map(column);
  const estimates = column("latent_dimension").map((each, i) => (isProvisional[i] ? each : null));
  return {
    ...stepsPanel([x, estimates, settled], marks),
    key: "dimension",
    heading: h("h2", "Latent dimension"),
    note: `${LATENT_DIMENSION} The solid line is the last one that settled, which alarms state. In shaded stretches it was being learnt anew, and the dashed line is the provisional estimate.`,
    lines: [stepped("warm", { width: 1.4, dash: [4, 3] }), stepped("accent", { width: 1.8 })],
    under(pen) {
      for (let i = isProvisional.indexOf(true); i >= 0;) {
        const stop = isProvisional.indexOf(false, i);
        pen.shade(x[i], x.at(stop), "warm", 0.09);
        i = stop < 0 ? -1 : isProvisional.indexOf(true, stop);
      }
    },
    read: (i) =>
      `${settled[i] ?? "none"} settled${isProvisional[i] ? ` · provisional: ${estimates[i] ?? "none yet"}` : ""}`,
  };
}

function stepsPanel(data, marks) {
  const top = Math.max(extent([].concat(...data.slice(1)))[1], 1);
  return {
    height: 80,
    hasXAxis: true,
    data,
    range: () => [-0.08 * top, 1.1 * top],
    axis: axis({ size: AXIS_WIDTH, space: 16, incrs: [1, 2, 4, 8, 16] }),
    over: (pen) =>
      drawMarks(
        pen,
        marks.filter((mark) => mark.isSelected),
      ),
  };
}

function stepped(name, more) {
  return line(name, { paths: uPlot.paths.stepped({ align: 1 }), ...more });
}
