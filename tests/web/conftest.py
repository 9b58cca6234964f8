import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.reading import KEEP_CANVAS_TEXTS

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") or os.environ.get("CI")):
        pytest.skip("no chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(browser):
    """Any script error, breach of the content policy or request to another host fails the test."""
    pages, faults = [], []

    def note_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:")):
            faults.append(request.url)

    def note_line(line):
        if "Content Security" in line.text:
            faults.append(line.text)

    def open_page(width, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 844}, **options))
        page.add_init_script(KEEP_CANVAS_TEXTS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", note_line)
        page.on("request", note_request)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def page(open_page):
    return open_page(1280)
