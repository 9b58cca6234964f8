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
  return [h("dl.facts", facts.filter(Boolean).map(item))];
}

/** Gives the period as a time if the stream has times, by its usual step. */
function periodOf({ period }, series) {
  const usual = series?.timed && series.usualWait;
  return usual ? duration(period * usual) : `${figure(period)} observations`;
}
