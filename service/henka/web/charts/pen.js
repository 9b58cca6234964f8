// Drawing on a plot in the units of its axes. Colours are the style sheet's, by name.

import { canvasFont, colour } from "../theme.js";

/** Calls `draw`, if there is one, with a pen that stays within the plot's area. */
export function withPen(plot, draw) {
  if (!draw) return;
  const { ctx: context, bbox: box } = plot;
  context.save();
  context.beginPath();
  context.rect(
    box.left,
    box.top - 6 * devicePixelRatio,
    box.width,
    box.height + 6 * devicePixelRatio,
  );
  context.clip();
  context.scale(devicePixelRatio, devicePixelRatio);
  draw(new Pen(plot));
  context.restore();
}

class Pen {
  #labels = []; // the boxes of those written so far

  constructor(plot) {
    [this.plot, this.context] = [plot, plot.ctx];
    const { left, top, width, height } = plot.bbox;
    [this.left, this.top, this.right, this.bottom] = [left, top, left + width, top + height].map(
      (pixels) => pixels / devicePixelRatio,
    );
  }

  /** Shades the whole height between two places, at least thinly. */
  shade(from, to, name, opacity) {
    const [left, right] = [this.#x(from), this.#x(to)];
    this.context.fillStyle = colour(name, opacity);
    this.context.fillRect(left, this.top, Math.max(right - left, 2), this.bottom - this.top);
  }

  upright(x, name, style) {
    this.#stroke(
      [this.top, this.bottom].map((y) => [this.#x(x), y]),
      name,
      style,
    );
  }

  curve(xs, ys, name, style) {
    this.#stroke(this.#points(xs, ys), name, style);
  }

  band(xs, lows, highs, name, opacity) {
    this.#path([...this.#points(xs, lows), ...this.#points(xs, highs).reverse()]);
    this.context.fillStyle = colour(name, opacity);
    this.context.fill();
  }

  /** Points at a place from the top edge, or from the bottom one. */
  triangle(x, name, { half = 4.5, fromBelow = false } = {}) {
    const [at, base, height] = [this.#x(x), fromBelow ? this.bottom : this.top, 1.6 * half];
    this.#path([
      [at - half, base],
      [at + half, base],
      [at, fromBelow ? base - height : base + height],
    ]);
    this.context.fillStyle = colour(name);
    this.context.fill();
  }

  /** Marks a point, or the top edge if it lies above that. */
  dot(x, y, name, isHollow) {
    const { context } = this;
    context.beginPath();
    context.arc(this.#x(x), Math.max(this.#y(y), this.top), 3.5, 0, 2 * Math.PI);
    context.setLineDash([]);
    context.lineWidth = 1.3;
    [context.fillStyle, context.strokeStyle] = [colour(isHollow ? "card" : name), colour(name)];
    context.fill();
    context.stroke();
  }

  /** Writes beside a point, within the plot's area. Without `y`, that is at the top. */
  label(text, x, y, name, { isLeft = false, isBelow = false } = {}) {
    const { context } = this;
    if (this.#x(x) < this.left - 1 || this.#x(x) > this.right + 1) return;
    [context.font, context.textBaseline, context.textAlign] = [
      `600 ${canvasFont(11)}`,
      "middle",
      "left",
    ];
    const width = context.measureText(text).width + 8;
    const wanted = [
      this.#x(x) + (isLeft ? -width - 5 : 5),
      y === null ? 0 : this.#y(y) + (isBelow ? 14 : -14),
    ];
    const left = Math.max(Math.min(wanted[0], this.right - width), this.left);
    let middle = Math.max(Math.min(wanted[1], this.bottom - 8), this.top + 6);
    const overlaps = (other) =>
      Math.abs(other.middle - middle) < 15 && other.left < left + width && left < other.right;
    while (this.#labels.some(overlaps)) middle += 16;
    this.#labels.push({ left, right: left + width, middle });
    context.fillStyle = colour("card", 0.88);
    context.fillRect(left, middle - 8, width, 16);
    context.fillStyle = colour(name);
    context.fillText(text, left + 4, middle);
  }

  #x(x) {
    return Math.min(Math.max(this.left + this.plot.valToPos(x, "x"), -1e5), 1e5);
  }

  #y(y) {
    return this.top + this.plot.valToPos(y, "y");
  }

  #points(xs, ys) {
    return xs.map((x, i) => [this.#x(x), this.#y(ys[i])]);
  }

  #path(points) {
    this.context.beginPath();
    for (const point of points) this.context.lineTo(...point);
  }

  #stroke(points, name, { width = 1.1, dash = [], opacity = 1 } = {}) {
    this.#path(points);
    this.context.setLineDash(dash);
    [this.context.lineWidth, this.context.strokeStyle] = [width, colour(name, opacity)];
    this.context.stroke();
  }
}
