// The detector's model as it stands: weights and frontier, or the latent model's matrices.

import { heatMap } from "../charts/heat-map.js";
import { bar, fill, h } from "../dom.js";
import { moment, percent, whole } from "../format.js";
import { ORDER } from "../terms.js";
import { colour, themeChanges } from "../theme.js";

/** Makes the cards, which `show` fills. */
export function modelCards(signal) {
  const element = h("div.pair.model");
  let shown, drawn;

  function show(model, series) {
    shown = [model, series];
    const { latent, frontier: slots } = model;
    const looks = JSON.stringify([latent?.B, latent?.C, slots, colour("card")]);
    if (drawn === (drawn = looks)) return; // or a wide heat map would scroll back
    fill(
      element,
      latent ? matrices(latent) : slots.length > 0 && [weights(model), frontier(model, series)],
    );
  }

  themeChanges.addEventListener("change", () => shown && show(...shown), { signal });
  return { element, show };
}

function panel(title, explanation, ...content) {
  return h("section.card", h("div", h("h2", title), h("p.quiet.small", explanation)), content);
}

function weights({ order, order_weights }) {
  const rows = order_weights.map((weight, k) =>
    h(
      k === order ? "tr.marked" : "tr",
      h("td", k ? `Order ${k}` : "Order 0: plain noise"),
      bar(weight),
      h("td.number", percent(weight)),
    ),
  );
  return panel(
    "Which order fits",
    `How probable each order is, by its fixed-share weight. ${ORDER}`,
    h("table.bars", rows),
  );
}

function frontier(model, series) {
  const since = (index) =>
    series.timed && series.place(index) ? moment(series.place(index)).slice(5, 19) : whole(index);
  const rows = model.frontier.map((slot) =>
    h(
      slot.incumbent ? "tr.marked" : "tr",
      h("td", since(slot.t_c)),
      h("td.number", slot.order, slot.trend && " + trend"),
      h("td.number", slot.incumbent ? "current" : slot.evidence_bits.toFixed(1)),
      bar(slot.weight),
    ),
  );
  const head = h(
    "tr",
    h("th", "Since"),
    h("th.number", "Order"),
    h("th.number", "Bits"),
    h("th", "Weight"),
  );
  return panel(
    "When the present behaviour began",
    "The detector's frontier: the starts that it is weighing. Bits say how much better each fits than the current one. Weights are their probabilities by fit alone, without regard to alarms or seasons.",
    h("table.bars", head, rows),
  );
}

function matrices({ channels, set_aside, B, C }) {
  const factors = (C[0] ?? []).map((_, k) => `factor ${k + 1}`);
  const aside =
    set_aside.length > 0 &&
    h("p.quiet.small", `Set aside, for having no noise of their own: ${set_aside.join(", ")}`);
  return [
    panel(
      "Who drives whom",
      "Each column's effect on the next value of each row: the model's matrix B.",
      heatMap("B", B, channels, channels),
      aside,
    ),
    panel(
      "Hidden factors",
      "How strongly each factor moves each channel: the model's matrix C.",
      factors.length
        ? heatMap("C", C, channels, factors)
        : h("p", "No factor moves these channels together."),
    ),
  ];
}
