// Building elements. Strings always become text nodes, so nothing that a user wrote is markup.

/** The attributes of a field for names, which a phone must not capitalise or correct. */
export const VERBATIM = { autocapitalize: "none", autocorrect: "off", spellcheck: "false" };
const MOST_SHIFTED = 25; // rows that may come or go at one place of a list

/** `h("a.chip", {href}, child, …)`. Keys that begin with "on" are listeners. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = ["svg", "path", "rect"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, content);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

const postponed = new Map();
let isPressed = false;

/** Does as `fill`, for what is redrawn often. It keeps the focus, and leaves equal children
 * alone even if others come or go before them, so that the browser can hold them in place.
 *
 * While a pointer is down it waits, since a click is lost if its target is replaced meanwhile.
 */
export function refresh(element, children) {
  if (isPressed) return void postponed.set(element, children);
  const focused = element.contains(document.activeElement) && document.activeElement;
  const twins = () =>
    [...element.querySelectorAll("a, button")].filter((each) => each.href === focused.href);
  const place = focused && twins().indexOf(focused);
  const wanted = children.flat(Infinity).filter(isShown);
  wanted.forEach((child, i) => {
    const olds = Array.prototype.slice.call(element.children, i, i + MOST_SHIFTED);
    const gone = olds.findIndex((old) => old.isEqualNode(child));
    const comesLater = (old) => wanted.slice(i, i + MOST_SHIFTED).some((e) => e.isEqualNode(old));
    if (gone >= 0) for (const old of olds.slice(0, gone)) old.remove();
    else if (!olds.length) element.append(child);
    else if (comesLater(olds[0])) olds[0].before(child);
    else olds[0].replaceWith(child);
  });
  while (element.children.length > wanted.length) element.lastChild.remove();
  if (focused && !focused.isConnected) twins()[place]?.focus({ preventScroll: true });
}

function release() {
  isPressed = false;
  for (const [element, children] of postponed) refresh(element, children);
  postponed.clear();
}

addEventListener("pointerdown", () => (isPressed = true), true);
// After the click that follows. A menu takes the pointer without telling of its release.
for (const type of ["pointerup", "pointercancel", "contextmenu", "change"])
  addEventListener(type, () => setTimeout(release), true);

/** Makes a labelled `select` from values and their texts. */
export function choice(label, name, texts) {
  const options = Object.entries(texts).map(([value, text]) => h("option", { value }, text));
  return h("label.field", label, h("select", { name }, options));
}

export function missing(what) {
  const words = `There is no such ${what}. It may have expired, or belong to another server.`;
  return h("p.notice", words, " ", h("a", { href: "#/" }, "See what is open now"));
}

export function chips(labels, most = Infinity) {
  const texts = Object.entries(labels).map(([name, value]) => `${name}=${value}`);
  return h(
    "div.chips",
    texts.slice(0, most).map((text) => h("span.chip", { title: text }, text)),
    texts.length > most && h("span.chip", `+${texts.length - most}`),
  );
}

/** A table cell with a bar for a share from 0 to 1. */
export function bar(share) {
  const filled = h("div");
  filled.style.width = `${(100 * share).toFixed(1)}%`;
  return h("td.bar", filled);
}

function isShown(value) {
  return value !== null && value !== undefined && value !== false;
}
