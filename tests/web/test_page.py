"""The page's lists, its demo, and what it says when the server fails."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.processes import Server
from tests.series import minutes, steps, with_spike
from tests.web.reading import button, items, panel, region, written_on

VALUES = steps(100, 110).tolist()


def test_the_demo_shows_incidents_and_each_kind_of_change(page, tmp_path):
    with Server(tmp_path, "--demo", XDG_DATA_HOME=str(tmp_path / "data")) as server:
        page.goto(server.url)
        expect(items(page, "Open incidents")).to_contain_text(
            ["checkout.latency rose", "on 4 hosts of zone=b, job=api, 20 seconds after 'deploy"]
        )
        expect(page.locator(".spark path")).to_have_count(16)
        page.get_by_role("link", name="See all").click()
        for stream, words in [
            ("web.requests", "level fell"),
            ("pump.vibration", "spiked from"),
            ("pump.vibration", "from order 0 to order 2"),
            ("plant.sensors", "rose from 1 to 2"),
            ("plant.sensors", "fell from 2 to 1"),
        ]:
            expect(items(page).filter(has_text=stream).filter(has_text=words)).to_be_visible()
        page.get_by_role("link", name="Incidents").click()
        items(page, "Incidents").filter(has_text=re.compile("zone=a.*recovered")).click()
        expect(panel(page, "srv-")).to_have_count(4)
        assert {"deploy 1.4.1", "roll back 1.4.1"} <= set(written_on(panel(page, "srv-").first))
    assert not list(tmp_path.rglob("*.sqlite")) + list(tmp_path.rglob("*.db"))


def test_an_empty_server_shows_a_command_that_works_and_many_streams_are_paged(
    page, tmp_path, redis
):
    with Server(tmp_path, "--store", redis.url) as server:
        page.goto(server.url)
        subprocess.run(page.locator("pre").inner_text(), shell=True, check=True)
        rows = page.locator("tbody tr")
        expect(rows).to_contain_text(["latency"])

        entries = [{"name": f"s{i:04}", "value": i} for i in range(1999)]
        assert server.http.post("/v1/observations", json={"streams": entries}).status_code == 200
        server.http.put("/v1/streams/s1876", json={"labels": {"team": "Needle"}})
        expect(page.get_by_text("2,000 streams")).to_be_visible()
        expect(rows).to_have_count(25)
        page.get_by_role("button", name="Next").click()
        expect(rows.first).to_contain_text("s0024")
        page.keyboard.press("/")
        page.keyboard.type("s18 team=need")
        expect(rows).to_have_text([re.compile("s1876")])
        page.reload()
        expect(rows).to_have_text([re.compile("s1876")])
        page.keyboard.press("/")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("s1876")


def test_alarms_are_filtered_and_paged_and_the_place_survives_reload_and_back(page, server, name):
    server.http.put(f"/v1/streams/{name}", json={"labels": {"team": f"a, {name}"}})
    server.post(name, values=steps(*range(0, 1600, 20), length=60).tolist())
    alarms = server.get("/v1/alarms", stream=name, kind="level", limit=1000)["alarms"]
    summaries = [alarm["summary"] for alarm in alarms]
    assert len(summaries) > 50
    page.goto(f"{server.url}/#/alarms")
    page.get_by_label("Labels").fill("team")
    expect(region(page, "Alarms")).to_contain_text("NAME=VALUE")
    page.get_by_label("Labels").fill(f"team=a, {name}")
    page.get_by_label("Stream").fill(name[3:])
    page.get_by_label("Kind").select_option("level")
    expect(items(page)).to_contain_text(summaries[:25])
    button(page, "Next →").click()
    expect(items(page)).to_contain_text(summaries[25:50])
    expect(items(page).first).to_be_in_viewport()
    expect(button(page, "Next →")).to_be_focused()

    row = items(page).nth(20)
    row.scroll_into_view_if_needed()
    top = page.evaluate("new Promise((done) => requestAnimationFrame(() => done(scrollY)))")
    assert top > 500
    for leave in page.reload, lambda: (row.click(), button(page, "Reset").click(), page.go_back()):
        leave()
        expect(row).to_contain_text(summaries[45])
        expect(page.get_by_label("Stream")).to_have_value(name[3:])
        expect(page.locator("html")).to_have_js_property("scrollTop", top)
    page.get_by_label("To (UTC)").fill("2001-01-01")
    expect(region(page, "Alarms")).to_contain_text("No alarms match")


def test_labels_may_be_typed_as_chips_or_as_a_selector(page, server, name):
    server.http.put(
        f"/v1/streams/{name}", json={"labels": {"job": name, "zone": "b c", "q": "a != b, c=d"}}
    )
    server.post(name, values=VALUES)
    page.goto(f"{server.url}/#/alarms")
    for text in f"job={name},", f"zone = b c job={name}", f'{{job="{name}", q="a != b, c=d"}}':
        page.get_by_label("Labels").fill("zone!=b")
        expect(region(page, "Alarms")).to_contain_text("only NAME=VALUE")
        page.get_by_label("Labels").fill(text)
        expect(items(page)).to_contain_text([name])


def test_new_alarms_do_not_move_the_rows_being_read(page, server, name):
    values = steps(*range(0, 600, 20), length=60).tolist()
    server.post(name, values=values[:-120], timestamps=minutes(0, 1680))
    page.goto(f"{server.url}/#/alarms?stream={name}")
    expect(items(page)).to_have_count(25)
    row = items(page).filter(has_text=items(page).nth(12).locator(".when").inner_text())
    row.scroll_into_view_if_needed()
    top = row.bounding_box()["y"]
    reply = server.post(name, values=values[-120:], timestamps=minutes(1680, 1800)).json()
    expect(items(page).first).to_contain_text(reply["alarms"][-1]["summary"])
    expect(region(page, "Alarms")).to_contain_text(f"New: {name}: level rose")
    assert row.bounding_box()["y"] == pytest.approx(top, abs=1)


def test_a_side_list_turns_to_its_top_and_keeps_its_place(page, server, name):
    server.post(name, values=steps(*range(0, 1600, 20), length=60).tolist())
    page.goto(f"{server.url}/#/streams/{name}")
    rail = region(page, "Alarms").locator("ul")
    items(page).nth(19).scroll_into_view_if_needed()
    top = rail.evaluate(
        "(rail) => new Promise((done) => requestAnimationFrame(() => done(rail.scrollTop)))"
    )
    assert top > 500
    page.reload()
    expect(rail).to_have_js_property("scrollTop", top)
    button(page, "Next →").click()
    expect(page.get_by_text("Page 2")).to_be_visible()
    expect(rail).to_have_js_property("scrollTop", 0)


def test_a_row_that_changes_under_the_pointer_keeps_the_click(page, server, name):
    server.post(name, values=VALUES[:100])
    page.goto(f"{server.url}/#/?search={name}")
    expect(page.locator(".spark path")).to_have_count(1)
    page.get_by_role("link", name=name).hover()
    page.mouse.down()
    with page.expect_response(f"**/{name}/observations?*"):
        server.post(name, values=VALUES[100:200])
    with page.expect_response("**/v1/streams?*"):
        pass
    page.mouse.up()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def test_a_link_to_what_has_gone_says_so(page, server):
    for kind in "stream", "alarm", "incident":
        page.goto(f"{server.url}/#/{kind}s/unknown")
        expect(page.get_by_text(f"There is no such {kind}")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()
    page.goto(f"{server.url}/#/alarms/%unknown")
    expect(page.get_by_text("There is no such alarm")).to_be_visible()


def test_cards_show_severity_and_size_and_what_is_over(page, server, name):
    values = [*with_spike(), *steps(160, 100, seed=1)]
    server.post(name, values=values[:402], timestamps=minutes(0, 402))
    page.goto(f"{server.url}/#/streams/{name}")
    expect(items(page)).to_have_text([re.compile(r"^spike ↓.*(warning|critical)size [\d,.]+$")])
    server.post(name, values=values[402:], timestamps=minutes(402, 1200))
    back, step, spike = (items(page).get_by_role("link").nth(i) for i in range(3))
    expect(spike).to_contain_text("back to normal")
    expect(back).to_contain_text(re.compile("info.*back to normal"))
    expect(step).not_to_contain_text("back to normal")
    expect(back).to_have_css("color", "rgb(93, 101, 120)")
    expect(step).to_have_css("color", "rgb(26, 31, 43)")

    detail = region(page, "The alarm")
    spike.click()
    expect(detail).to_contain_text("It ended at 2023-11-15 04:56:20 UTC")
    expect(detail).to_contain_text("Size is how far a stream moved")
    back.click()
    detail.get_by_role("link", name="an earlier alarm").click()
    expect(detail).to_contain_text("level rose")


def test_a_needed_token_a_lost_server_and_a_failing_store_are_shown(page, tmp_path, own_redis):
    token = "read/0123456789abcdef+=="
    with Server(tmp_path, "--store", own_redis.url, HENKA_WRITE_TOKEN=token) as server:
        server.http.headers["Authorization"] = f"Bearer {token}"
        page.goto(server.url)
        for given, outcome in ("wrong", "did not accept"), (token, "No streams yet"):
            page.get_by_label("Token").fill(given)
            page.keyboard.press("Enter")
            expect(page.get_by_text(outcome)).to_be_visible()
        expect(page.locator("#connection")).to_have_text("Live")
        server.kill()
        expect(page.get_by_role("alert")).to_contain_text("Lost the connection")
        expect(page.locator("#connection")).to_have_text("Reconnecting")
        server.start()
        server.post("s", values=VALUES)
        expect(items(page, "Latest alarms")).to_have_count(1)
        expect(page.get_by_role("alert")).to_be_hidden()
        page.evaluate("sessionStorage.token = 'revoked'")
        server.kill()
        expect(page.get_by_role("alert")).to_contain_text("Lost the connection")
        server.start()
        expect(page.get_by_text("did not accept")).to_be_visible()
        expect(page.get_by_role("alert")).to_be_hidden()
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(items(page, "Latest alarms")).to_have_count(1)
        own_redis.kill()
        expect(page.get_by_role("alert")).to_contain_text(re.compile("Redis.*may be out of date"))
        expect(page.get_by_text("Live", exact=True)).to_be_hidden()
        page.get_by_role("link", name="Incidents", exact=True).click()
        expect(region(page, "Incidents")).to_contain_text("Not loaded yet")


def test_it_follows_the_systems_theme_until_the_user_chooses(page, server):
    page.emulate_media(color_scheme="dark")
    page.goto(server.url)
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 249)")


def test_the_api_browser_works_with_local_assets_alone(page, server):
    page.goto(server.url)
    page.get_by_role("link", name="API").click()
    page.get_by_text("Post Observations").click()
    page.get_by_role("button", name="Try it out").click()
    for _ in range(2):
        with page.expect_response("**/observations") as reply:
            page.get_by_role("button", name="Execute").click()
        assert reply.value.status == 200
    expect(page.locator(".live-responses-table")).to_contain_text('"accepted": 3')
