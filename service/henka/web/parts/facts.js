// A stream's figures as they stand, for the top of its view.

import { h } from "../dom.js";
import { duration, figure, whole } from "../format.js";
import { EVIDENCE, LATENT_DIMENSION, ORDER } from "../terms.js";

export function streamFacts(stream, series) {
  const { evidence_bits, threshold_bits, latent_dimension, latent_provisional } = stream;
  const dimension =
    latent_dimension === null
      ? "not yet known"
      : `${latent_dimension}${latent_provisional ? " (provisional)" : ""}`;
  const facts = [
    ["Observations", whole(stream.count)],
    [stream.channels ? "Highest order" : "Order", stream.order, ORDER],
    stream.channels && ["Latent dimension", dimension, LATENT_DIMENSION],
    ["Period", stream.period ? periodOf(stream, series) : stream.young ? "not yet known" : "none"],
    ["Evidence", `${evidence_bits.toFixed(1)} bits`, EVIDENCE],
    ["Threshold", `${threshold_bits.toFixed(1)} bits`, "The evidence that an alarm needs."],
    ["Alarms", whole(stream.alarm_count)],
  ];
  const item = ([term, text, title]) => h("div", { title }, h("dt", term), h("dd", text));
  // Each other term has a chart that explains it.
  const note = stream.channels && h("p.quiet.small", `Each channel has its own order. ${ORDER}`);
  return [h("dl.facts", facts.filter(Boolean).map(item)), note];
}

/** Gives the period as a time if the stream has times, by its usual step. */
function periodOf({ period }, series) {
  const times = series?.timed ? series.x.slice(-99) : [];
  const steps = times.slice(1).map((x, i) => x - times[i]);
  const usual = steps.sort((a, b) => a - b)[steps.length >> 1];
  return usual ? duration(period * usual) : `${figure(period)} observations`;
}
