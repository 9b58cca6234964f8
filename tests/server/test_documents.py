"""The API documents, and the page that shows them."""

import json
import os
import shutil

import jsonschema
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from tests import specs
from tests.processes import receive
from tests.series import steps

OPENAPI = json.loads((specs.FOLDER / "openapi.json").read_text())
ASYNCAPI = yaml.safe_load((specs.FOLDER / "asyncapi.yaml").read_text())


def test_the_documents_are_those_of_the_code(server):
    assert specs.openapi() == OPENAPI == server.get("/openapi.json"), "run scripts/regenerate"
    assert specs.asyncapi() == ASYNCAPI, "run scripts/regenerate"


def test_real_answers_and_messages_fit_the_documents(server, name):
    def check(document, schema, instance):
        jsonschema.validate(instance, {**schema, "components": document["components"]})

    channel = ASYNCAPI["channels"]["alarms"]
    assert channel["address"] == "/v1/alarms/ws"
    with server.socket(f"stream={name}") as socket:
        check(ASYNCAPI, channel["messages"]["notice"]["payload"], receive(socket, "hello"))
        server.post(name, values=steps(0, 9).tolist())
        message = receive(socket, "alarm")
        check(ASYNCAPI, channel["messages"]["event"]["payload"], message)

    for path, operations in OPENAPI["paths"].items():
        for stream in (name, "unknown", "-bad") if "get" in operations else ():
            response = server.http.get(path.format(name=stream, id=message["alarm"]["id"]))
            media_type = response.headers["content-type"].partition(";")[0]
            content = operations["get"]["responses"][str(response.status_code)]["content"]
            body = response.json() if "json" in media_type else response.text
            check(OPENAPI, content[media_type]["schema"], body)


@pytest.mark.skipif(not (shutil.which("chromium") or os.environ.get("CI")), reason="no chromium")
def test_the_api_browser_works_with_local_assets_alone(server):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requested = browser.new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(server.url)
        page.get_by_text("Post Observations").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_placeholder("name").fill("from-the-browser")
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"accepted": 3')
    assert all(url.startswith((server.url, "data:")) for url in requested)
