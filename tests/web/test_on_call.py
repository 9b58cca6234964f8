"""Incidents, and what a person with a write token can do."""

import re
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.processes import Server, wait_until
from tests.series import steps
from tests.web.reading import assert_fits, button, items, number, panel, region, sweep, written_on

READ, WRITE = "read-0123456789abcdef", "write-0123456789abcdef"


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.locator("#connection")).to_have_text("Live")


def slow_a_zone(server, job):
    """Post six hosts, of which those of zone b step up just after a deploy."""
    times = [int(time.time()) - 10 * age for age in range(320, 0, -1)]
    marker = {"text": "deploy 2.1", "time": times[298], "labels": {"job": job}}
    server.http.post("/v1/markers", json=marker)
    entries = []
    for i, zone in enumerate("aaabbb"):
        name, labels = f"{job}.h{i}", {"job": job, "zone": zone, "host": f"h{i}", "metric": "ms"}
        server.http.put(f"/v1/streams/{name}", json={"labels": labels})
        values = steps(100, 150 if zone == "b" else 100, seed=i)[:320].tolist()
        entries.append({"name": name, "values": values, "timestamps": times})
    server.http.post("/v1/observations", json={"streams": entries})


def test_an_incident_goes_from_arrival_through_acknowledgement_to_resolution(
    open_page, tmp_path, location
):
    with Server(tmp_path, "--store", location, HENKA_WRITE_TOKEN=WRITE) as server:
        server.http.headers["Authorization"] = f"Bearer {WRITE}"
        for width in 390, 1280:
            page, job = open_page(width), f"web{width}"
            page.goto(server.url)
            sign_in(page, WRITE)
            expect(region(page, "Open incidents")).to_contain_text("Nothing is open")
            slow_a_zone(server, job)
            arrived = items(page, "Open incidents")
            expect(arrived).to_contain_text(["on 3 hosts of zone=b"])
            expect(arrived).to_be_in_viewport(ratio=1)
            (incident,) = server.get("/v1/incidents", status="open")["incidents"]
            path, card = f"/v1/incidents/{incident['id']}", region(page, "The incident")

            arrived.click()
            expect(card).to_contain_text(re.compile("zone=b 100%.*deploy 2.1 20 seconds before"))
            expect(card.get_by_role("link")).to_have_text(f"{server.url}/#{path[3:]}")
            lanes = [panel(page, f"{job}.h{i}") for i in (3, 4, 5)]
            times = [[text.split(" at ")[1][:19] for text in sweep(lane)] for lane in lanes]
            assert times[0] == times[1] == times[2]
            assert "deploy 2.1" in written_on(page.locator(".panel").first)
            assert_fits(page)

            expect(button(page, "Acknowledge")).to_be_in_viewport(ratio=1)
            button(page, "Acknowledge").click()
            expect(card).to_contain_text("acknowledged")
            expect(card).to_be_focused()
            assert server.get(path)["acknowledged"]
            page.once("dialog", lambda dialog: dialog.dismiss())
            button(page, "Resolve").click()
            assert server.get(path)["status"] == "open"
            page.once("dialog", lambda dialog: dialog.accept())
            button(page, "Resolve").click()
            expect(card).to_contain_text("resolved by hand")
            assert server.get(path)["resolution"] == "manual"
            page.go_back()
            expect(region(page, "Open incidents")).to_contain_text("Nothing is open")


def test_an_incident_draws_the_channel_that_keeps_it_open(page, tmp_path):
    rows = np.random.default_rng(0).normal(100, 1, (600, 9))
    rows[300:400, :8] += [200, 0, 80, 50, 32, 20, 12, 7]
    rows[300:, 1] += 130
    times = [int(time.time()) - age for age in range(600, 0, -1)]
    with Server(tmp_path, "--store", str(tmp_path / "henka.db")) as server:
        server.post("pump", values=rows.tolist(), channels=list("abcdefghi"), timestamps=times)
        (incident,) = wait_until(lambda: server.get("/v1/incidents", status="open")["incidents"])
        page.goto(f"{server.url}/#/incidents/{incident['id']}")
        lead, away = (panel(page, f"pump · {channel}") for channel in "ab")
        assert [round(number(sweep(lane)[-1]), -1) for lane in (lead, away)] == [100, 230]
        expect(away).to_contain_text("moved with a")
        expect(page.locator(".panel").last).to_contain_text("Also moved: g, h")


def test_a_read_token_changes_nothing_and_can_be_exchanged_or_dropped(page, tmp_path):
    tokens = {"HENKA_WRITE_TOKEN": WRITE, "HENKA_READ_TOKEN": READ}
    with Server(tmp_path, "--store", str(tmp_path / "h.db"), **tokens) as server:
        server.http.headers["Authorization"] = f"Bearer {WRITE}"
        slow_a_zone(server, "web")
        page.goto(server.url)
        sign_in(page, READ)
        items(page, "Open incidents").click()
        button(page, "Acknowledge").click()
        expect(page.get_by_text("your token may only read")).to_be_visible()
        page.get_by_label("Token").fill("mistyped")
        page.keyboard.press("Enter")
        expect(page.get_by_text("did not accept")).to_be_visible()
        button(page, "Go back").click()
        button(page, "Acknowledge").click()
        expect(page.get_by_text("your token may only read")).to_be_visible()
        assert not server.get("/v1/incidents")["incidents"][0]["acknowledged"]
        page.get_by_label("Remember").check()
        sign_in(page, WRITE)
        button(page, "Acknowledge").click()
        expect(region(page, "The incident")).to_contain_text("acknowledged")
        button(page, "Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        assert WRITE not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")


@pytest.mark.parametrize("labels", [{}, {"a.b": 'say "hi" \\ `now`'}], ids=["none", "odd"])
def test_a_silence_covers_an_incidents_streams_until_it_is_ended(page, tmp_path, labels):
    with Server(tmp_path, "--store", str(tmp_path / "h.db")) as server:
        for i in 1, 2:
            server.http.put(f"/v1/streams/db.{i}", json={"labels": labels})
            server.post(f"db.{i}", values=steps(100, 150, seed=i)[:310].tolist())
        page.goto(server.url)
        items(page, "Open incidents").filter(has_text="2 streams").click()
        assert "at onset" in " ".join(sweep(panel(page, "db.2")))
        button(page, "Silence…").click()
        suggested = page.get_by_label("Streams").input_value()
        expect(page.get_by_text("This covers 2 streams.")).to_be_visible()
        page.get_by_label("Streams").fill("job=")
        expect(page.get_by_text("not be counted: match: must be a selector")).to_be_visible()
        button(page, "Silence").click()
        expect(page.locator("main .bad")).to_contain_text("match: must be a selector")
        page.get_by_label("Streams").fill("bd.*")
        expect(page.get_by_text("covers no stream, but the incident has 2")).to_be_visible()
        button(page, "Silence").click()
        expect(page.get_by_text("no stream matches it")).to_be_visible()
        button(page, "End").click()
        button(page, "Silence…").click()
        expect(page.get_by_label("Streams")).to_have_value(suggested)
        page.get_by_label("For").select_option("4 hours")
        page.get_by_label("Comment").fill("<b>moving</b>")
        button(page, "Silence").click()
        expect(page.locator(".states")).to_contain_text("silenced")
        expect(page.get_by_text("Nobody is paged for 2 streams")).to_be_visible()
        expect(items(page, "Silences")).to_contain_text(["<b>moving</b>"])
        button(page, "End").click()
        expect(page.locator(".states")).not_to_contain_text("silenced")
        expect(page.get_by_text("Nobody is paged")).to_be_hidden()
        assert server.get("/v1/silences")["silences"] == []


@pytest.mark.parametrize(
    ("failing", "labels"),
    [
        (2, lambda i: {"metric": "cpu", "host": f"h{i}"}),
        (40, lambda i: {}),
        (3, lambda i: {"__name__": f"m{i % 2}", "host": f"(h`{i}", "k.v": f"a|{i}"}),
    ],
    ids=["some hosts", "many names", "series"],
)
def test_the_suggested_silence_leaves_healthy_streams_out(page, server, name, failing, labels):
    names = [f"{name[:8]}.{i}" for i in range(failing + 5)]
    for i, each in enumerate(names):
        server.http.put(f"/v1/streams/{each}", json={"labels": {"job": name} | labels(i)})
    entries = [
        {"name": each, "values": steps(100, 150 if i < failing else 100)[:310].tolist()}
        for i, each in enumerate(names)
    ]
    server.http.post("/v1/observations", json={"streams": entries})
    (incident,) = wait_until(lambda: server.get("/v1/incidents", stream=names[0])["incidents"])
    page.goto(f"{server.url}/#/incidents/{incident['id']}")
    expect(region(page, "The incident")).to_contain_text(f"of {failing} streams")
    button(page, "Silence…").click()
    covered = server.get("/v1/streams", match=page.get_by_label("Streams").input_value())
    assert {each["name"] for each in covered["streams"]} == set(names[:failing])


def test_a_streams_view_says_which_silences_leave_it_out(page, server, name):
    server.post(name, values=[1, 2, 3])
    for match in name, f"{name}.other":
        server.http.post("/v1/silences", json={"match": match, "ends": time.time() + 60})
    page.goto(f"{server.url}/#/streams/{name}")
    own = items(page, "Silences").filter(has_text=name)
    expect(own).to_have_count(2)
    expect(own.filter(has_text="not this stream")).to_contain_text([f"{name}.other"])


def test_an_alarm_is_marked_as_expected_and_that_is_undone(page, server, name):
    markup = '<img src=x onerror="alert(1)">'
    server.http.put(f"/v1/streams/{name}", json={"labels": {"job": name, "host": markup}})
    server.post(name, values=steps(100, 150).tolist())
    (incident,) = wait_until(lambda: server.get("/v1/incidents", stream=name)["incidents"])
    page.goto(f"{server.url}/#/incidents/{incident['id']}")
    expect(region(page, "The incident")).to_contain_text(f"rose 50% at host={markup}")
    assert page.locator("main img").count() == 0
    items(page).click()
    card = region(page, "The alarm")
    expect(card).to_contain_text(re.compile("part of an open incident.*may also resolve"))
    button(page, "Mark as expected").click()
    expect(button(page, "No longer expect this")).to_be_visible()
    expect(card).to_contain_text("part of a past incident")
    assert server.get(f"/v1/streams/{name}")["expected"] == [incident["alarms"][0]["id"]]
    button(page, "No longer expect this").click()
    expect(button(page, "Mark as expected")).to_be_visible()
    assert server.get(f"/v1/streams/{name}")["expected"] == []
    card.get_by_role("link", name=incident["title"]).click()
    expect(region(page, "The incident")).to_contain_text("resolved by hand")


def test_a_sensitivity_is_previewed_before_it_is_applied(page, server, name):
    def setting():
        return server.get(f"/v1/streams/{name}")["settings"]["false_alarm_every"]

    server.post(name, values=steps(0, 1.5, 6, length=150).tolist())
    page.goto(f"{server.url}/#/streams/{name}")
    card = region(page, "Sensitivity")
    for key in "End", "ArrowLeft", "End", "Home":
        card.get_by_role("slider").press(key)
    expect(card).to_contain_text(re.compile("raises 1 alarm,.*raises 2,.*leave out.*at index 1"))
    button(page, "Cancel").click()
    expect(card).to_contain_text("50,000 observations")
    card.get_by_role("slider").press("End")
    expect(button(page, "Apply")).to_be_visible()
    page.route("**/preview*", lambda route: None)  # so the next preview never comes
    card.get_by_role("slider").press("Home")
    assert setting() == 50_000
    button(page, "Apply").click()
    expect(page.locator(".facts")).to_contain_text("Threshold39.9 bits")
    assert setting() == 10**12
