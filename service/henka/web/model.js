// The detector's model as it stands: weights and frontier, or the latent model's matrices.

import { bar, fill, h } from "./dom.js";
import { figure, moment, percent, shortened, whole } from "./format.js";
import { canvasFont, colour } from "./theme.js";

export function showModel(element, model, series) {
  const hasWeights = model.frontier.length > 0;
  fill(
    element,
    model.latent ? matrices(model.latent) : hasWeights && [weights(model), frontier(model, series)],
  );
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
    "Fixed-share weights",
    "How many earlier values it takes to predict the next.",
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
    "Frontier",
    "Candidates for the last change. Bits are saved against the current one, at most four an observation; weights have no such cap, and know of no alarms or seasons.",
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
      "B: who drives whom",
      "Each column's effect on the next value of each row. Blue is positive.",
      heatMap("B", B, channels, channels),
      aside,
    ),
    panel(
      "C: hidden factors",
      "How strongly each factor moves each channel.",
      factors.length
        ? heatMap("C", C, channels, factors)
        : h("p", "No factor moves these channels together."),
    ),
  ];
}

/** A canvas, since B may have 65,536 cells. */
function heatMap(name, matrix, rows, columns) {
  const height = Math.max(Math.min(26, Math.floor(420 / rows.length)), 2);
  const width = Math.max(Math.min(56, Math.floor(340 / columns.length)), 2);
  const [left, top] = [height >= 11 ? 84 : 0, width >= 50 ? 18 : width >= 11 ? 58 : 0];
  const size = [left + width * columns.length + 30, top + height * rows.length];
  const canvas = h("canvas", { role: "img", "aria-label": `Heat map of ${name}`, onpointermove });
  [canvas.width, canvas.height] = size.map((n) => n * devicePixelRatio);
  [canvas.style.width, canvas.style.maxWidth] = [`${size[0]}px`, "100%"];
  const context = canvas.getContext("2d");
  const short = (text) => shortened(text, 11);
  const gap = Math.min(width, height) >= 11 ? 2 : 0;
  context.scale(devicePixelRatio, devicePixelRatio);
  [context.font, context.textBaseline, context.textAlign] = [canvasFont(11), "middle", "center"];
  matrix.forEach((row, i) =>
    row.forEach((value, j) => {
      const [x, y, strength] = [left + j * width, top + i * height, Math.min(Math.abs(value), 1)];
      context.fillStyle = value
        ? colour(value > 0 ? "accent" : "alarm", 0.08 + 0.92 * strength)
        : colour("page");
      context.fillRect(x, y, width - gap, height - gap);
      context.fillStyle = colour(strength > 0.6 ? "card" : "text");
      if (value && width >= 36 && height >= 16)
        context.fillText(value.toFixed(2), x + (width - gap) / 2, y + height / 2);
    }),
  );
  [context.fillStyle, context.textAlign] = [colour("quiet"), "right"];
  if (left)
    rows.forEach((text, i) => context.fillText(short(text), left - 8, top + (i + 0.5) * height));
  context.textAlign = top > 18 ? "left" : "center";
  if (top)
    columns.forEach((text, j) => {
      context.save();
      context.translate(left + (j + 0.5) * width, top - 9);
      context.rotate(top > 18 ? -Math.PI / 4 : 0);
      context.fillText(short(text), 0, 0);
      context.restore();
    });

  function onpointermove({ offsetX, offsetY }) {
    const scale = size[0] / canvas.clientWidth;
    const [i, j] = [(scale * offsetY - top) / height, (scale * offsetX - left) / width].map(
      Math.floor,
    );
    canvas.title =
      matrix[i]?.[j] === undefined ? "" : `${columns[j]} → ${rows[i]}: ${figure(matrix[i][j], 2)}`;
  }

  return h("div.heat", canvas);
}
