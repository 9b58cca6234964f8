// A matrix as coloured cells, with the names of its rows and columns, and a scale.

import { h } from "../dom.js";
import { figure, shortened } from "../format.js";
import { canvasFont, colour } from "../theme.js";
import { extent } from "./series.js";

const MOST_ROWS = 40; // with more, names would have no room
const NAME_LENGTH = 28;
const LEAST_CELL = 14;

/** Draws a matrix. Of a large one, it draws the rows with the most weight. */
export function heatMap(name, matrix, rowNames, columnNames) {
  const isSquare = rowNames === columnNames;
  const rows = heaviestRows(matrix, isSquare);
  const columns = isSquare ? rows : [...columnNames.keys()];
  const cells = rows.map((i) => columns.map((j) => matrix[i][j]));
  const top = Number(extent(cells.flat().map(Math.abs))[1].toPrecision(2)) || 1;
  const names = [rows.map((i) => rowNames[i]), columns.map((j) => columnNames[j])];
  const isPart = rows.length < matrix.length;
  return [
    h("div.heat", draw(name, cells, ...names, top)),
    h("div.row.scale.quiet.small", figure(-top), h("span.ramp"), `+${figure(top)}`),
    isPart &&
      h(
        "p.quiet.small",
        `The ${rows.length} of ${matrix.length} channels with the strongest links.`,
      ),
  ];
}

function heaviestRows(matrix, isSquare) {
  const link = (i, j) =>
    !isSquare
      ? Math.abs(matrix[i][j])
      : i === j
        ? 0
        : Math.abs(matrix[i][j]) + Math.abs(matrix[j][i]);
  const weights = matrix.map((row, i) => row.reduce((sum, _, j) => sum + link(i, j), 0));
  const ranked = [...matrix.keys()].sort((a, b) => weights[b] - weights[a]);
  return ranked.slice(0, MOST_ROWS).sort((a, b) => a - b);
}

function draw(name, cells, rows, columns, strongest) {
  const canvas = h("canvas", { role: "img", "aria-label": `Heat map of ${name}`, onpointermove });
  const context = canvas.getContext("2d");
  const short = (text) => shortened(text, NAME_LENGTH);
  context.font = canvasFont(11);
  const longest = (texts) =>
    Math.max(...texts.map((text) => context.measureText(short(text)).width));
  const height = Math.max(Math.min(26, Math.floor(420 / rows.length)), LEAST_CELL);
  const width = Math.max(Math.min(56, Math.floor(256 / columns.length)), LEAST_CELL);
  const isUpright = longest(columns) > width - 4;
  const [left, top] = [longest(rows) + 10, isUpright ? longest(columns) + 10 : 20].map(Math.ceil);
  const size = [left + width * columns.length, top + height * rows.length];
  [canvas.width, canvas.height] = size.map((n) => n * devicePixelRatio);
  canvas.style.width = `${size[0]}px`;
  context.scale(devicePixelRatio, devicePixelRatio);
  [context.font, context.textBaseline, context.textAlign] = [canvasFont(10), "middle", "center"];
  cells.forEach((row, i) =>
    row.forEach((value, j) => {
      const [x, y] = [left + j * width, top + i * height];
      const strength = Math.min(Math.abs(value) / strongest, 1);
      context.fillStyle = value
        ? colour(value > 0 ? "accent" : "alarm", 0.08 + 0.92 * strength)
        : colour("page");
      context.fillRect(x, y, width - 2, height - 2);
      context.fillStyle = colour(strength > 0.6 ? "card" : "text");
      if (value && width >= 32 && height >= 16)
        context.fillText(value.toFixed(2), x + width / 2 - 1, y + height / 2);
    }),
  );
  [context.font, context.fillStyle, context.textAlign] = [canvasFont(11), colour("quiet"), "right"];
  rows.forEach((text, i) => context.fillText(short(text), left - 8, top + (i + 0.5) * height));
  context.textAlign = isUpright ? "left" : "center";
  columns.forEach((text, j) => {
    context.save();
    context.translate(left + (j + 0.5) * width, top - 8);
    context.rotate(isUpright ? -Math.PI / 2 : 0);
    context.fillText(short(text), 0, 0);
    context.restore();
  });

  function onpointermove({ offsetX, offsetY }) {
    const [i, j] = [(offsetY - top) / height, (offsetX - left) / width].map(Math.floor);
    canvas.title =
      cells[i]?.[j] === undefined ? "" : `${columns[j]} → ${rows[i]}: ${figure(cells[i][j], 2)}`;
  }

  return canvas;
}
