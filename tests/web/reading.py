"""Reads the page as a user does: by its roles and texts, and by pointing at its charts."""

import re

from playwright.sync_api import expect

# Moves the pointer across a chart, and lists each different text that is then shown above it.
SWEEP = """(panel) => {
  const area = panel.querySelector(".u-over");
  area.dispatchEvent(new MouseEvent("mouseenter"));
  const { left, top, width } = area.getBoundingClientRect();
  const texts = [];
  for (let x = 2; x < width; x++) {
    area.dispatchEvent(new MouseEvent("mousemove", { clientX: left + x, clientY: top + 10 }));
    texts.push(panel.querySelector(".reading").textContent);
  }
  return texts.filter((text, i) => text && text !== texts[i - 1]);
}"""

# Keeps on each canvas the texts that were written on it since it was last cleared.
KEEP_CANVAS_TEXTS = """{
  const context = CanvasRenderingContext2D.prototype;
  const { clearRect, fillText } = context;
  context.clearRect = function (...all) { this.canvas.texts = []; clearRect.apply(this, all); };
  context.fillText = function (...all) {
    (this.canvas.texts ??= []).push(String(all[0]));
    fillText.apply(this, all);
  };
}"""

# Tells whether the blue line of values crosses a place, given as a share of a chart's width.
HAS_LINE = """(panel, share) => {
  const [canvas, area] = ["canvas", ".u-over"].map((each) => panel.querySelector(each));
  const x = area.offsetLeft + share * area.offsetWidth;
  const { data } = canvas.getContext("2d").getImageData(x, 0, 1, canvas.height);
  return data.some((red, i) => i % 4 === 0 && data[i + 2] > red + 80 && data[i + 3] > 80);
}"""


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def items(page, name="Alarms"):
    return region(page, name).locator("li")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def panel(page, title):
    return page.locator(".panel").filter(has=page.get_by_role("heading", name=title))


def sweep(chart):
    expect(chart.locator("canvas")).to_be_visible()
    return chart.evaluate(SWEEP)


def has_line_at(chart, share):
    return chart.evaluate(HAS_LINE, share)


def written_on(chart):
    return chart.locator("canvas").evaluate("canvas => canvas.texts ?? []")


def number(text):
    """The first number in a text."""
    return float(re.search(r"-?\d[\d,]*(\.\d+)?", text)[0].replace(",", ""))


def indices_in_view(chart):
    indices = [int(number(text.partition("index")[2])) for text in sweep(chart)]
    return indices[0], indices[-1]


def card_figures(page):
    """The alarm card's table, as each row's texts by its name. The head is named ""."""
    rows = [row.split("\t") for row in page.locator(".figures tr").all_inner_texts()]
    return {"": rows[0][-2:]} | {name: texts for name, *texts in rows[1:]}


def assert_fits(page):
    expect(page.locator("html")).to_have_js_property("scrollWidth", page.viewport_size["width"])
