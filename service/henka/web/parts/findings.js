// What was found in a file: its incidents and alarms, and the charts of one of its series.

import { address, withQuery } from "../address.js";
import { Series } from "../charts/series.js";
import { timeline } from "../charts/timeline.js";
import { fill, h, refresh } from "../dom.js";
import { counted } from "../format.js";
import { SIZE } from "../terms.js";
import { alarmCard, alarmItem } from "./alarms.js";
import { incidentItem } from "./incidents.js";
import { modelCards } from "./model.js";
import { pager } from "./paging.js";

const link = (alarm) => withQuery("#/file", { alarm: alarm.id, series: null });

/** Names the series that the address asks for, or else the one with the largest alarm. */
export function wantedSeries({ alarms, results }) {
  const { query } = address();
  const largest = alarms.reduce((a, b) => (b.size > a.size ? b : a), alarms[0]);
  const chosen = alarms.find((alarm) => alarm.id === query.get("alarm"))?.stream;
  const names = [chosen, query.get("series"), largest?.stream, Object.keys(results)[0]];
  return names.find((name) => typeof name === "string" && Object.hasOwn(results, name));
}

export function findings(signal) {
  const [charts, model, card] = [timeline(signal), modelCards(signal), h("div.stack")];
  const incidents = localList("incidents", "Incidents", 5);
  const alarms = localList("alarms", "Alarms", 20, "No change found at this sensitivity.", SIZE);
  const onchange = () =>
    (location.hash = withQuery("#/file", { series: names.value, alarm: null }));
  const names = h("select", { onchange });
  const chooser = h("label.row", h("strong", "Series"), names);
  const chosen = h("div.stack", chooser, card);
  const content = h("div.stack", incidents.element, chosen, charts.element);
  const element = h("div.split.stream", { hidden: true }, content, alarms.element, model.element);
  let zoomed;

  /** Draws what `one` series gave. In a file of several, `name` is its key in the `fleet`. */
  function show({ one, fleet, name }) {
    const own = (fleet ? fleet.results[name] : one).alarms.toReversed();
    const selected = own.find((alarm) => alarm.id === address().query.get("alarm"));
    // A fleet's ids begin with their series' name.
    const excerpt = selected && one.excerpts[selected.id.slice(fleet ? name.length + 1 : 0)];
    const series = Object.assign(Series.ofPage(one.observations), { rowNames: one.row_names });
    const item = (alarm) =>
      alarmItem(alarm, { isNamed: Boolean(fleet), isSelected: alarm.id === selected?.id, link });
    element.hidden = false;
    alarms.show((fleet ?? one).alarms, item);
    incidents.show(fleet?.incidents ?? [], (each) =>
      incidentItem(each, () => link(each.alarms[0])),
    );
    listSeries(fleet, name);
    const closeLink = withQuery("#/file", { alarm: null, series: name });
    fill(card, selected && alarmCard(selected, { others: own, link, closeLink })).hidden =
      !selected;
    chosen.hidden = chooser.hidden && card.hidden;
    model.show(one.model, series);
    charts.show({ series, trace: one.trace, alarms: own, selected, excerpt });
    const subject = JSON.stringify([name, selected?.id, series.x[0], series.x.at(-1)]);
    if (zoomed !== (zoomed = subject)) charts.zoomTo(selected);
  }

  /** Offers a file's series, those with the most alarms first. */
  function listSeries(fleet, name) {
    const counts = Object.entries(fleet?.results ?? {}).map(([key, { alarms }]) => [
      key,
      alarms.length,
    ]);
    const option = ([value, count]) =>
      h("option", { value }, `${value}: ${counted(count, "alarm")}`);
    refresh(names, counts.sort((one, other) => other[1] - one[1]).map(option));
    [names.value, chooser.hidden] = [name, !fleet];
  }

  return { element, show, reveal: () => chosen.scrollIntoView({ block: "nearest" }) };
}

/** Makes a card that pages a list, newest first. Without `whenEmpty`, an empty one is hidden. */
function localList(things, title, size, whenEmpty, note) {
  const [list, empty, pages] = [h("ul"), h("p.quiet", whenEmpty), pager(`${things}_after`, draw)];
  const element = h(`section.card.flush.list.${things}`, { "aria-label": title }, [
    h("h2", title),
    empty,
    list,
    pages.element,
    note && h("p.quiet.small", note),
  ]);
  let all, item;

  function draw() {
    const wanted = Number(pages.start());
    const start = wanted < all.length ? wanted : 0;
    refresh(
      list,
      all
        .toReversed()
        .slice(start, start + size)
        .map(item),
    );
    pages.show(start + size < all.length ? start + size : null);
    [empty.hidden, element.hidden] = [all.length > 0, !all.length && !whenEmpty];
  }

  function show(items, drawItem) {
    [all, item] = [items, drawItem];
    draw();
  }

  return { element, show };
}
