"""Run as a module, this takes the README's screenshot."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.processes import Server
from tests.web.reading import items, panel

with (
    tempfile.TemporaryDirectory() as folder,
    Server(Path(folder), "--demo") as server,
    sync_playwright() as playwright,
):
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 890}, device_scale_factor=1.5)
    page.goto(server.url)
    items(page, "Open incidents").filter(has_text="zone=b").click()
    expect(panel(page, "srv-")).to_have_count(4)
    page.wait_for_load_state("networkidle")
    page.screenshot(path=Path(__file__).parents[2] / "docs" / "page.png")
