// The panel of one channel's values, with its own value axis, which fits what is in view.

import { figure } from "../format.js";
import { line, valueAxis, withMargins } from "./axes.js";
import { drawMarkers, drawMarks } from "./marks.js";
import { countBelow, extent } from "./series.js";

const TALL = 150; // pixels from which an axis has room for five ticks, and a lane for labels
const LABEL_HEIGHT = 18;

/** Makes a panel for `stack.js`.
 *
 * `means` are five-minute means, as `x` and `values`, which are drawn beyond the ends of `x`.
 * `figures` are the chosen alarm's, and are drawn in full on the lane that `leads` it.
 */
export function lane({
  x,
  values,
  means,
  nameOf,
  marks,
  markers,
  figures,
  leads,
  isMuted,
  isFirst,
  previews = [],
  ...panel
}) {
  const data = withMeans(x, values, means);
  const own = leads ? figures : null;
  const isTall = panel.height >= TALL;
  const hasLabels = Boolean(own) && isTall;
  const room = LABEL_HEIGHT / (panel.height - 2 * LABEL_HEIGHT);
  const margins = [hasLabels, hasLabels || (isFirst && markers.length)].map((is) =>
    is ? room : 0.1,
  );
  return {
    ...panel,
    key: [panel.key, isMuted],
    data,
    axis: valueAxis(isTall ? 5 : 3),
    lines: [
      line(isMuted ? "quiet" : "accent", { width: isTall ? 1.2 : 1 }),
      line("quiet", { width: 1 }),
    ],
    range(from, to) {
      // With a neighbour on each side, if the view would otherwise hold no line.
      const [first, stop] = [countBelow(data[0], from), countBelow(data[0], to + 1e-6)];
      const part = stop - first > 1 ? [first, stop] : [Math.max(first - 1, 0), stop + 1];
      const columns = data.slice(1).map((column) => column.slice(...part));
      return withMargins(
        extent([].concat(...columns, own?.valuesWithin(from, to) ?? [])),
        ...margins,
      );
    },
    under(pen) {
      figures?.shadeSpans(pen);
      own?.drawExpected(pen);
    },
    over(pen) {
      drawMarks(pen, marks);
      drawMarkers(pen, markers, isFirst);
      for (const at of previews) pen.triangle(at, "warm", { half: 6, fromBelow: true });
      own?.drawLevels(pen, hasLabels);
    },
    read(i) {
      const [at, value, mean] = data.map((column) => column[i]);
      const text = mean === null ? figure(value, 8) : `five-minute mean ${figure(mean)}`;
      return [`${text} at ${nameOf(at)}`, ...(own?.describe(at) ?? [])].join(" · ");
    },
  };
}

function withMeans(x, values, means = { x: [], values: [] }) {
  const [first, last] = [countBelow(means.x, x[0]), countBelow(means.x, x.at(-1) + 1e-6)];
  const blank = (count) => Array(count).fill(null);
  const around = (outer, inner) => outer.slice(0, first).concat(inner, outer.slice(last));
  return [
    around(means.x, x),
    around(blank(means.x.length), values),
    around(means.values, blank(x.length)),
  ];
}
