"""The page, in Chromium."""

import re
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

import henka
from benchmarks.latent_scenarios import generate
from tests.processes import Server, wait_until
from tests.series import minutes, steps, with_spike

VALUES = steps(100, 110).tolist()
SAMPLE = Path(__file__).parents[2] / "docs" / "latency.csv"


def alarms(page):
    return page.get_by_role("complementary", name="Alarms").get_by_role("link")


def reading_at(page, chart, share):
    """What a chart reads with the pointer this far across it."""
    area = page.locator(".u-over").nth(chart)
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    for nudge in 1, 0:
        page.mouse.move(box["x"] + share * box["width"] + nudge, box["y"] + 20)
    return page.locator(".reading").nth(chart)


def index_at(page, share):
    reading = reading_at(page, 0, share)
    page.evaluate("new Promise(requestAnimationFrame)")
    return int(re.search(r"index ([\d,]+)", reading.inner_text())[1].replace(",", ""))


def test_the_demo_shows_each_kind_of_change_and_a_new_alarm_arrives_live(page, tmp_path):
    with Server(tmp_path, "--demo", XDG_DATA_HOME=str(tmp_path / "data")) as server:
        page.goto(server.url)
        for stream, words in [
            ("web.requests", "level fell"),
            ("pump.vibration", "spiked from"),
            ("pump.vibration", "from order 0 to order 2"),
            ("plant.sensors", "rose from 1 to 2"),
            ("plant.sensors", "fell from 2 to 1"),
        ]:
            expect(alarms(page).filter(has_text=stream).filter(has_text=words)).to_be_visible()
        expect(alarms(page).filter(has_text="checkout.latency")).to_have_count(3)
        expect(page.locator(".spark path")).to_have_count(4)
        assert len(server.get("/v1/alarms")["alarms"]) == 9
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
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("s1876")


def test_a_stream_is_live_and_zooms_and_its_alarm_has_a_link(page, server, name):
    server.post(name, values=VALUES[:290])
    page.goto(f"{server.url}/#/streams/{name}")
    expect(page.locator(".facts")).to_contain_text("290")
    server.post(name, values=VALUES[290:])
    (alarm,) = server.get("/v1/alarms", stream=name)["alarms"]
    expect(alarms(page)).to_contain_text([alarm["summary"]])
    expect(reading_at(page, 0, 0.9999 - 1 / 599)).to_contain_text("at index 59")
    expect(reading_at(page, 1, 0.25)).to_contain_text("of 15.6 bits")
    expect(page.locator("tr.marked")).to_contain_text(["Order 0", "300"])

    box = page.locator(".u-over").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + 50, steps=4)
    page.mouse.up()
    assert index_at(page, 0.5) == pytest.approx(374, abs=3)
    page.get_by_role("group", name="Charts").press("ArrowRight")
    assert index_at(page, 0.5) == pytest.approx(412, abs=3)
    page.keyboard.press("0")
    assert index_at(page, 0.25) == pytest.approx(150, abs=3)

    alarms(page).click()
    expect(page).to_have_url(f"{server.url}/#/alarms/{alarm['id']}")
    page.reload()
    expect(page.get_by_role("region", name="The alarm")).to_contain_text("Began at index 300")
    server.http.delete(f"/v1/streams/{name}")
    expect(page.get_by_text("There is no such stream")).to_be_visible()
    page.goto(f"{server.url}/#/alarms/%unknown")
    expect(page.get_by_text("There is no such alarm")).to_be_visible()


def test_cards_show_severity_and_size_and_what_is_over(page, server, name):
    values = [*with_spike(), *steps(160, 100, seed=1)]
    server.post(name, values=values[:402], timestamps=minutes(0, 402))
    page.goto(f"{server.url}/#/streams/{name}")
    expect(alarms(page)).to_have_text([re.compile(r"^spike ↓.*(warning|critical)size [\d,.]+$")])
    server.post(name, values=values[402:], timestamps=minutes(402, 1200))
    back, step, spike = (alarms(page).nth(i) for i in range(3))
    expect(spike).to_contain_text("back to normal")
    expect(back).to_contain_text(re.compile("info.*back to normal"))
    expect(step).not_to_contain_text("back to normal")
    expect(back).to_have_css("color", "rgb(93, 101, 120)")
    expect(step).to_have_css("color", "rgb(26, 31, 43)")

    detail = page.get_by_role("region", name="The alarm")
    spike.click()
    expect(detail).to_contain_text("It ended at 2023-11-15 04:56:20 UTC")
    expect(detail).to_contain_text("times this stream's usual movement")
    back.click()
    detail.get_by_role("link", name="an earlier alarm").click()
    expect(detail).to_contain_text("level rose")


def test_a_file_is_tried_with_spikes_on_request(page, server, tmp_path):
    (tmp_path / "f.csv").write_text("\n".join(map(str, with_spike())))
    page.goto(f"{server.url}/#/file")
    page.locator("input[type=file]").set_input_files(tmp_path / "f.csv")
    expect(page.get_by_text("600 observations")).to_be_visible()
    spikes = alarms(page).filter(has_text="spike")
    expect(spikes).to_have_count(0)
    page.get_by_label("Spikes").select_option("on")
    expect(spikes).to_have_count(1)


def test_a_file_of_many_series_shows_the_one_that_changed_first(page, server, tmp_path):
    pairs = zip(steps(20, 20), steps(100, 110), strict=True)
    (tmp_path / "f.csv").write_text("zq,v\n" + "".join(f"a,{a}\nb,{b}\n" for a, b in pairs))
    page.goto(f"{server.url}/#/file")
    page.locator("input[type=file]").set_input_files(tmp_path / "f.csv")
    expect(alarms(page)).to_contain_text(["level rose from 100"])
    page.get_by_label("Series").select_option(label="a: 0 alarms")
    expect(alarms(page)).to_have_count(0)


def test_channels_show_their_shares_and_matrices_and_their_names_stay_text(page, server, name):
    markup = '<img src=x onerror="alert(1)">'
    names, rows = [f"{markup}{i}" for i in range(10)], generate("dim_1_to_2", 1).values
    server.http.put(f"/v1/streams/{name}", json={"labels": {markup: markup}})
    alarm = server.post(name, values=rows.tolist(), channels=names).json()["alarms"][-1]
    page.goto(f"{server.url}/#/alarms/{alarm['id']}")
    expect(page.get_by_title(alarm["channels"][1]["name"])).to_be_visible()
    expect(page.get_by_role("img", name="Heat map")).to_have_count(2)
    expect(reading_at(page, 2, 0.98)).to_have_text("2")
    expect(page.get_by_text(f"{markup}={markup}")).to_be_visible()
    assert page.locator("main img").count() == 0
    assert "default-src 'none'" in server.http.get("/").headers["content-security-policy"]

    page.set_viewport_size({"width": 360, "height": 700})
    for place in f"alarms/{alarm['id']}", "", "file":
        page.goto(f"{server.url}/#/{place}")
        expect(page.locator("main :is(h2, .drop)").first).to_be_visible()
        expect(page.locator("html")).to_have_js_property("scrollWidth", 360)


def test_a_file_gives_the_librarys_alarms_at_each_sensitivity_and_is_not_stored(page, tmp_path):
    values = steps(0, 1.5, 6, length=150).round(2)
    with Server(tmp_path, "--store", str(tmp_path / "h.db")) as server:
        page.goto(f"{server.url}/#/file")
        text = "My export\nDatum;Wert\n" + "".join(
            f"0{1 + i // 60}/03/2026 00:{i % 60:02};{str(v).replace('.', ',')}\n"
            for i, v in enumerate(values)
        )
        transfer = page.evaluate_handle(
            "t => { const d = new DataTransfer(); d.items.add(new File([t], 'a.csv')); return d }",
            text,
        )
        page.dispatch_event(".drop", "drop", {"dataTransfer": transfer})
        expect(page.locator("main .bad")).to_contain_text("--dates day-first")
        page.get_by_label("--untimed").check()
        expect(page.get_by_text("Left out line 1")).to_be_visible()
        found = []
        for key, every in ("Home", 10**12), ("End", 100):
            page.get_by_role("slider").press(key)
            found.append(
                [a.summary for a in henka.detect(values, false_alarm_every=every).alarms][::-1]
            )
            expect(alarms(page)).to_have_count(len(found[-1]))
            expect(alarms(page)).to_contain_text(found[-1])
        assert len(found[0]) < len(found[1])

        page.locator("input[type=file]").set_input_files(SAMPLE)
        alarms(page).filter(has_text="level fell from 16").click()
        expect(page.get_by_role("region", name="The alarm")).to_contain_text("2026-03-02 13:30")
        assert server.get("/v1/streams")["total"] == 0
        assert server.get("/v1/events")["events"] == []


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
        expect(alarms(page)).to_have_count(1)
        expect(page.get_by_role("alert")).to_be_hidden()
        own_redis.kill()
        expect(page.get_by_role("alert")).to_contain_text("cannot use Redis")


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
    page.get_by_placeholder("name").fill("from-the-browser")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"accepted": 3')


def test_an_incidents_link_shows_it_and_its_text_stays_text(page, server, name):
    markup = '<img src=x onerror="alert(1)">'
    server.http.put(f"/v1/streams/{name}", json={"labels": {"job": name, "host": markup}})
    server.post(name, values=steps(100, 150).tolist())
    (incident,) = wait_until(lambda: server.get("/v1/incidents", stream=name)["incidents"])
    page.goto(f"{server.url}/#/incidents/{incident['id']}")
    card = page.get_by_role("region", name="The incident")
    expect(card).to_contain_text(f"rose 50% at host={markup}")
    server.http.post(f"/v1/incidents/{incident['id']}/resolve")
    expect(card).to_contain_text("manual")
    assert page.locator("main img").count() == 0
    alarms(page).click()
    expect(page.get_by_role("region", name="The alarm")).to_contain_text("level rose")
