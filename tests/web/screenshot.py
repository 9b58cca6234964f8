"""Run as a module, this takes the README's screenshot."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.processes import Server, wait_until

with (
    tempfile.TemporaryDirectory() as folder,
    Server(Path(folder), "--demo") as server,
    sync_playwright() as playwright,
):
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=1.5)
    wait_until(
        lambda: server.http.get("/v1/streams/checkout.latency").json().get("count", 0) > 1250, 60
    )
    page.goto(f"{server.url}/#/streams/checkout.latency")
    with page.expect_response("**/trace?*"):
        page.reload()
    expect(page.get_by_text("Frontier")).to_be_visible()
    page.wait_for_load_state("networkidle")
    page.screenshot(path=Path(__file__).parents[2] / "docs" / "page.png")
