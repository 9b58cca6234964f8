// Charts above one another, on one axis that zooms and pans.
//
// Each is given as a panel, which `lanes.js` and `readings.js` make:
//   key                 a panel whose key stays the same keeps its plot
//   heading, note       what stands above and below it
//   height, axis, lines uPlot's options, with `hasXAxis`
//   data                uPlot's columns
//   pauses              stretches of the axis across which no line is drawn
//   range(from, to)     gives the ends of its value axis while that stretch is in view
//   under(pen), over(pen)   draw below and above its lines
//   read(position, reach)   describes the row under the pointer; `reach` is a few pixels of axis

import { fill, h, refresh } from "../dom.js";
import { themeChanges } from "../theme.js";
import { xAxis } from "./axes.js";
import { withPen } from "./pen.js";
import { followFingers } from "./touch.js";
import { Window } from "./window.js";

const POINTER_REACH = 5; // pixels
const STUB = 2; // pixels of line on each side of a pause, so that a lone value shows
let stacks = 0;

export function chartStack(signal) {
  const [view, charts, sync] = [new Window(), new Map(), `stack ${stacks++}`];
  const button = (text, act, label = text) =>
    h("button", { type: "button", "aria-label": label, onclick: () => change(act) }, text);
  const toNewest = button("Show the newest", () => view.panToEnd());
  const usual = button("Reset", () => view.set(null));
  const all = button("All history", () => view.set(view.all));
  const [key, body] = [h("div.row.keys.quiet.small"), h("div.panels")];
  const zooms = [
    button("−", () => view.zoom(2), "Zoom out"),
    button("+", () => view.zoom(0.5), "Zoom in"),
  ];
  const element = h(
    "section.card.charts",
    {
      tabindex: 0,
      role: "group",
      "aria-label": "Charts. Plus and minus zoom, the arrows pan, and 0 resets.",
      onkeydown,
    },
    h("div.row", key, h("div.row.push.tools", toNewest, all, zooms, usual)),
    body,
  );
  let axis;

  /** `along` has `timed`, `nameOf`, `isLive`, and what `Window.setData` takes. */
  function show(along, panels, keys) {
    axis = along;
    view.setData(along);
    refresh(
      key,
      keys.map(([name, text]) => h(`span.key.${name}`, text)),
    );
    const keyOf = (panel) => JSON.stringify([panel.key, panel.hasXAxis, panel.height, axis.timed]);
    const wanted = new Map(panels.map((panel) => [keyOf(panel), panel]));
    for (const [name, chart] of charts)
      if (!wanted.has(name)) {
        chart.plot.destroy();
        chart.element.remove();
        charts.delete(name);
      }
    [...wanted].forEach(([name, panel], i) => {
      if (!charts.has(name)) charts.set(name, newChart(panel));
      const chart = Object.assign(charts.get(name), { panel });
      if (body.children[i] !== chart.element) body.insertBefore(chart.element, body.children[i]);
      refresh(chart.heading, [panel.heading]);
      fill(chart.note, panel.note).hidden = !panel.note;
      chart.plot.setData(panel.data, false);
    });
    redraw();
  }

  function newChart(panel) {
    const [heading, reading, box] = [h("div.row"), h("span.reading.small"), h("div")];
    const note = h("p.quiet.small");
    const chart = { panel, heading, note };
    chart.element = h("div.panel", h("div.row.above", heading, reading), box, note);
    const options = {
      width: body.clientWidth || 600,
      height: panel.height + (panel.hasXAxis ? 36 : 0),
      padding: [6, 20, 0, 0],
      legend: { show: false },
      tzDate: (x) => uPlot.tzDate(new Date(1000 * x), "Etc/UTC"),
      scales: {
        x: { time: axis.timed, range: () => view.ends },
        y: { range: () => chart.panel.range(...view.ends) },
      },
      axes: [xAxis(axis.timed, panel.hasXAxis, (x) => axis.nameOf(x)), panel.axis],
      series: [{}, ...panel.lines.map((line) => ({ ...line, gaps: gapsOf(chart) }))],
      cursor: {
        y: false,
        points: { show: false },
        sync: { key: sync, filters: { pub: (type) => type === "mousemove" } },
        drag: { setScale: false, dist: 4 },
        bind: { dblclick: () => () => change(() => view.set(null)) },
      },
      hooks: {
        drawAxes: [(plot) => withPen(plot, chart.panel.under)],
        draw: [(plot) => withPen(plot, chart.panel.over)],
        setCursor: [(plot) => fill(reading, read(plot, chart.panel))],
        setSelect: [zoomToSelection],
      },
    };
    chart.plot = new uPlot(options, panel.data, box);
    followFingers(chart.plot.over, view, redraw);
    return chart;
  }

  function read({ cursor: { idx, left }, over }, panel) {
    if (left < 0 || panel.data[0][idx] === undefined) return null;
    const [from, to] = view.ends;
    return panel.read(idx, (POINTER_REACH * (to - from)) / over.clientWidth);
  }

  function change(act) {
    act();
    redraw();
  }

  function redraw() {
    const [min, max] = view.ends;
    usual.ariaDisabled = view.isUsual; // not disabled, which would drop the focus
    all.hidden = view.all[0] >= view.usual[0] && view.all[1] <= view.usual[1];
    toNewest.hidden = !axis?.isLive || view.isFollowing;
    for (const { plot } of charts.values()) plot.batch(() => plot.setScale("x", { min, max }));
  }

  function zoomToSelection(plot) {
    const { left, width } = plot.select;
    const chosen = [left, left + width].map((x) => plot.posToVal(x, "x"));
    for (const each of charts.values()) each.plot.setSelect({ width: 0, height: 0 }, false);
    if (width > 0) change(() => view.set(chosen));
  }

  function onkeydown(event) {
    const act = {
      "+": () => view.zoom(0.5),
      "=": () => view.zoom(0.5),
      "-": () => view.zoom(2),
      0: () => view.set(null),
      ArrowLeft: () => view.pan(-0.25),
      ArrowRight: () => view.pan(0.25),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    change(act);
  }

  const plots = () => [...charts.values()].map(({ plot }) => plot);
  const sizes = new ResizeObserver(() => {
    const width = body.clientWidth;
    for (const plot of plots())
      if (width && width !== plot.width) plot.setSize({ width, height: plot.height });
  });
  sizes.observe(body);
  themeChanges.addEventListener("change", () => plots().forEach((plot) => plot.redraw()), {
    signal,
  });
  signal.addEventListener("abort", () => {
    sizes.disconnect();
    plots().forEach((plot) => plot.destroy());
  });
  return { element, show, setRange: (range) => change(() => view.set(range)) };
}

/** Makes uPlot's function for a line's gaps, which adds a chart's pauses to those of its nulls. */
function gapsOf(chart) {
  return (plot, series, first, last, nullGaps) => {
    const [pixel, stub] = [(x) => plot.valToPos(x, "x", true), STUB * devicePixelRatio];
    const paused = (chart.panel.pauses ?? []).map(([a, b]) => [pixel(a) + stub, pixel(b) - stub]);
    return [...nullGaps, ...paused.filter(([a, b]) => b > a)].sort(([a], [b]) => a - b);
  };
}
