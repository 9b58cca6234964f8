// A card with a list that the server filters and pages, and that follows the feed.

import { keepScrollOf } from "../address.js";
import { request } from "../api.js";
import { fill, h, refresh } from "../dom.js";
import { follow } from "../feed.js";
import { filterForm, pager } from "./paging.js";

const MOST_REQUESTS = 5; // for one page, since a filter that finds little gives short ones

/** Makes the card.
 *
 * - `path` is a route that lists `things`, with the parameters that `parameters(filters)` gives.
 * - `fields` are the filters, and `item` draws a thing.
 * - `concerns` tells whether a message of the feed may have changed the list.
 * - `more` is a link to a longer list, which takes the place of pages.
 */
export function listing(options, signal) {
  const { title, path, things, size, item, concerns, whenEmpty, note, more, fields = [] } = options;
  const pages = pager(`${things}_after`, () => reload());
  const filters = filterForm(fields, pages, () => reload());
  const [list, remark] = [h("ul"), h("p.quiet", "Not loaded yet.")];
  const announcer = h("span.unseen", { "aria-live": "polite" });
  const footnote = h("p.quiet.small", { hidden: true }, note);
  const element = h(
    `section.card.flush.list.${things}`,
    { "aria-label": title },
    h("div.row", h("h2", title), announcer, more),
    fields.length > 0 && filters.element,
    remark,
    list,
    !more && pages.element,
    note && footnote,
  );
  const restoreScroll = keepScrollOf(list, things);
  const arrived = new Set(); // the ids of new things that the feed has told of since the last load
  let found;

  async function load() {
    const wanted = () => JSON.stringify([filters.values(), pages.start()]);
    const [asked, given, heard] = [wanted(), filters.values(), new Set(arrived)];
    arrived.clear();
    const page = await fetchPage(given).catch(asRefusal);
    if (asked !== wanted()) return reload();
    const isFiltered = Object.values(given).some(Boolean);
    const why = page.next
      ? "No match so far. Next searches further."
      : isFiltered || pages.start()
        ? `No ${things} match.`
        : whenEmpty;
    fill(remark, page.refusal ?? why).hidden = page.items.length > 0;
    footnote.hidden = !page.items.length;
    const isFirst = !found;
    found = page.items;
    pages.show(page.next);
    redraw();
    if (isFirst) restoreScroll();
    const news = found.find(({ id }) => heard.has(id));
    if (news) fill(announcer, `New: ${news.title ?? `${news.stream}: ${news.summary}`}`);
  }

  async function fetchPage(given) {
    const parameters = options.parameters(given);
    const page = { items: [], next: pages.start() };
    for (let i = 0; i < MOST_REQUESTS && page.items.length < size && page.next !== null; i++) {
      const part = { after: page.next, limit: size - page.items.length };
      const answer = await request(path, { ...parameters, ...part }, { signal });
      page.items.push(...answer[things]);
      page.next = answer.next;
    }
    return page;
  }

  function hear(message) {
    if (!concerns(message)) return false;
    const thing = message.alarm ?? message.incident;
    if (thing.revision === 0) arrived.add(thing.id);
    return true;
  }

  const redraw = () => refresh(list, found?.map(item) ?? []);
  const reload = follow(load, hear, signal);
  return { element, redraw, reload };
}

/** Turns the server's objection to a filter or a page into an empty page that gives the reason. */
function asRefusal(error) {
  if (![404, 410, 422].includes(error.status)) throw error;
  return { items: [], next: null, refusal: error.message };
}
