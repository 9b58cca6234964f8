"""Charts, and their agreement with the cards above them."""

import re
import time

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.signal import lfilter

from benchmarks.latent_scenarios import generate
from tests.processes import Server, wait_until
from tests.series import half_hourly, minutes, moved, sensors, steps
from tests.web.reading import (
    assert_fits,
    button,
    card_figures,
    has_line_at,
    indices_in_view,
    items,
    number,
    panel,
    region,
    sweep,
    written_on,
)


def open_alarm(page, server, alarm):
    page.goto("about:blank")
    page.goto(f"{server.url}/#/alarms/{alarm['id']}")
    expect(region(page, "The alarm")).to_contain_text(alarm["summary"])
    expect(panel(page, "Evidence")).to_be_visible()


def assert_card_matches_chart(page, alarm):
    """Compare the card's texts with what is written on the charts, and with what they draw."""
    figures = card_figures(page)
    lane = panel(page, alarm["channels"][0]["name"] if alarm["channels"] else "Observations")
    readings = sweep(lane)
    counted = [text for text in readings if f"counted in {figures[''][1]}" in text]
    assert len(counted) == number(figures["Observations"][1])
    level, spread = number(figures["Level"][1]), alarm["before"]["spread"]
    assert np.mean([number(text) for text in counted]) == pytest.approx(level, abs=spread / 4)
    if alarm["before"]["expected"]:
        line = [number(text.partition("expected")[2]) for text in counted]
        assert np.mean(line) == pytest.approx(number(figures["Level"][0]), rel=0.01)
    for i, side in enumerate(figures[""]):
        spread = f", spread {figures['Spread'][i]}" if alarm["kind"] == "variance" else ""
        label = f"{side} {figures['Level'][i]}{spread}"
        assert any(each.startswith(label) for each in written_on(lane))

    bits = re.search(r"evidence is (\S+ bits)", region(page, "The alarm").inner_text())[1]
    evidence = panel(page, "Evidence")
    assert bits in written_on(evidence)
    assert any(text.startswith(bits) and "an alarm" in text for text in sweep(evidence))
    return figures


def assert_each_crossing_is_explained(page):
    """Each run of evidence above its threshold must hold an alarm, or say why it does not."""

    def sign(text):
        is_above = number(text) > number(text.partition("threshold")[2])
        return "!" if "an alarm" in text or "held back" in text else "^" if is_above else " "

    runs = "".join(map(sign, sweep(panel(page, "Evidence")))).split()
    assert runs
    assert all("!" in run for run in runs)


def test_cards_agree_with_charts_on_seasonal_and_multichannel_streams(page, tmp_path, location):
    (times, counts), (channels, rows) = half_hourly(), sensors()
    with Server(tmp_path, "--store", location) as server:
        for i in range(0, 1500, 100):
            server.post("rides", values=counts[i : i + 100], timestamps=times[i : i + 100])
            server.post("valve", values=rows[i : i + 100], channels=channels)

        sides = []
        for alarm in server.get("/v1/alarms", stream="rides")["alarms"]:
            open_alarm(page, server, alarm)
            sides.append(assert_card_matches_chart(page, alarm)[""])
            assert_each_crossing_is_explained(page)
        assert ["Expected", "Observed"] in sides
        assert ["Had it lasted", "Observed"] in sides
        page.get_by_role("link", name="Close").click()
        order = page.locator(".facts div", has_text="Order").locator("dd").inner_text()
        assert sweep(panel(page, "Order"))[-1] == order

        dimensions = {}
        for alarm in server.get("/v1/alarms", stream="valve")["alarms"]:
            open_alarm(page, server, alarm)
            stated = assert_card_matches_chart(page, alarm)["Latent dimension"]
            drawn = sweep(panel(page, "Latent dimension"))
            assert [drawn[0].split()[0], drawn[-1].split()[0]] == stated
            assert any("provisional" in text for text in drawn)
            expect(page.locator(".leading")).to_have_text([e["name"] for e in alarm["channels"]])
            dimensions[alarm["kind"]] = stated
        assert dimensions == {"latent_dimension": ["1", "2"], "level": ["2", "2"]}
        page.get_by_role("link", name="Close").click()
        order = server.get("/v1/streams/valve")["order"]
        assert sweep(panel(page, "Highest order"))[-1] == str(order)


def test_an_alarm_is_drawn_after_its_observations_and_its_stream_have_gone(page, server, name):
    values, times = steps(100, 130, *[130] * 40).tolist(), minutes(0, 12_600)
    for i in range(0, len(values), 600):
        server.post(name, values=values[i : i + 600], timestamps=times[i : i + 600])
    alarm, lane = server.get("/v1/alarms", stream=name)["alarms"][-1], panel(page, "Observations")
    page.goto(f"{server.url}/#/streams/{name}")
    button(page, "All history").click()
    assert re.match(r"five-minute mean (99|10)\S+ at 2023-11-14 22:", sweep(lane)[0])

    items(page).last.click()
    for cause in "older than the stream's observations", "was deleted":
        expect(page.get_by_text(cause)).to_be_visible()
        counted = [number(text) for text in sweep(lane) if "counted in After" in text]
        assert np.mean(counted) == pytest.approx(alarm["after"]["level"], abs=0.3)
        server.http.delete(f"/v1/streams/{name}")
        page.reload()


def test_a_return_and_the_alarms_that_it_undoes_link_to_each_other(page, server, name):
    server.post(name, values=moved(3, (0, 900, 1100, 30), (1, 960, 1100, -30)).tolist())
    back, second, first = server.get("/v1/alarms", stream=name)["alarms"]
    open_alarm(page, server, first)
    for text, alarm in ("a later return", back), ("another", second), ("a later return", back):
        region(page, "The alarm").get_by_role("link", name=text).click()
        expect(region(page, "The alarm")).to_contain_text(alarm["summary"])


def test_a_card_states_orders_only_for_a_change_of_dynamics(page, server, name):
    values = steps(0, 0, 0, 0, length=400)
    values[400:] = lfilter([0.6], [1, 0.8], values[400:])
    values[1200:] += 30
    server.post(name, values=values.tolist())
    alarms = {each["kind"]: each for each in server.get("/v1/alarms", stream=name)["alarms"]}
    open_alarm(page, server, alarms["level"])
    assert "Order" not in card_figures(page)
    open_alarm(page, server, dynamics := alarms["dynamics"])
    orders = [str(dynamics[side]["order"]) for side in ("before", "after")]
    assert card_figures(page)["Order"] == orders


def test_a_streams_row_draws_the_channel_that_alarmed(page, server, name):
    server.post(name, values=moved(3, (2, 1250, None, 30)).tolist())
    page.goto(f"{server.url}/#/?search={name}")
    row = page.locator("tr", has_text=name)
    expect(row).to_contain_text("level rose")
    heights = np.array(re.findall(r",([\d.]+)", row.locator("path").get_attribute("d")), float)
    assert heights[:150].min() > 75 > 25 > heights[-150:].max()


def test_a_pause_is_not_drawn_and_pointing_moves_no_chart(open_page, server, name):
    page, times = open_page(390), minutes(0, 300) + minutes(3000, 3100)
    alarm = server.post(name, values=steps(100, 108)[:400].tolist(), timestamps=times).json()
    page.goto(f"{server.url}/#/streams/{name}")
    lane = panel(page, "Observations")
    wait_until(lambda: has_line_at(lane, 0.05))
    assert not has_line_at(lane, 0.5)
    open_alarm(page, server, alarm["alarms"][-1])
    # Within the charts, since the card above them grows when its incident opens.
    place = """(panel) => panel.querySelector("canvas").getBoundingClientRect().top
        - panel.closest(".charts").getBoundingClientRect().top"""
    top = panel(page, "Order").evaluate(place)
    assert sweep(lane)
    assert panel(page, "Order").evaluate(place) == top


def test_an_absence_is_drawn_up_to_the_present(page, server, name):
    server.http.put(f"/v1/streams/{name}", json={"settings": {"absent_after": "1s"}})
    server.post(
        name,
        values=steps(5, length=60).tolist(),
        timestamps=[time.time() - 59 + i for i in range(60)],
    )
    page.goto(f"{server.url}/#/streams/{name}")
    expect(page.locator(".keys")).to_have_text("not sending")
    page.clock.set_fixed_time(time.time() + 600)
    wait_until(lambda: not has_line_at(panel(page, "Observations"), 0.3))


def test_a_lane_fits_what_is_in_view_and_any_channel_can_be_chosen(page, server, name):
    rows = np.transpose([steps(10, 10, 10, seed=seed) for seed in range(12)])
    rows[50, 0], rows[700:, 11] = 5000, rows[700:, 11] + 8
    server.post(name, values=rows.tolist(), channels=[f"c{j:02}" for j in range(12)])
    page.goto(f"{server.url}/#/streams/{name}")
    wait_until(lambda: panel(page, "c00").count() and "4,000" in written_on(panel(page, "c00")))
    items(page).filter(has_text="c11").click()
    expect(page.locator(".panel").first).to_contain_text(re.compile(r"c11\d+% of the change"))
    assert max(map(number, written_on(panel(page, "c00")))) < 15
    page.get_by_text("Channels: 6 of 12").click()
    page.get_by_label("c09").check()
    assert number(sweep(panel(page, "c09"))[-1]) in rows[:, 9]


def test_a_chart_zooms_about_its_alarm_and_follows_new_observations(page, server, name):
    values, lane = steps(100, 110, 110).tolist(), panel(page, "Observations")
    server.post(name, values=values[:290])
    page.goto(f"{server.url}/#/streams/{name}")
    expect(page.locator(".facts")).to_contain_text("290")
    server.post(name, values=values[290:320])
    items(page).click()
    wait_until(lambda: indices_in_view(lane) == pytest.approx((150, 319), abs=3))
    server.post(name, values=values[320:600])
    wait_until(lambda: indices_in_view(lane)[1] == 599)
    for _ in range(4):
        button(page, "Zoom in").click()
    first, last = indices_in_view(lane)
    assert (first + last) / 2 == pytest.approx(300, abs=1)
    assert last - first < 40
    button(page, "Show the newest").click()
    assert indices_in_view(lane)[1] == 599

    button(page, "Reset").click()
    lane.scroll_into_view_if_needed()
    box = lane.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + 50, steps=4)
    page.mouse.up()
    assert indices_in_view(lane) == pytest.approx((300, 449), abs=3)
    page.get_by_role("group", name="Charts").press("ArrowRight")
    assert indices_in_view(lane) == pytest.approx((337, 486), abs=3)
    page.keyboard.press("0")
    assert indices_in_view(lane) == pytest.approx((0, 599), abs=3)


def test_fingers_zoom_and_pan(open_page, server, name):
    page = open_page(390, has_touch=True, is_mobile=True)
    lane, browser = panel(page, "Observations"), page.context.new_cdp_session(page)
    server.post(name, values=steps(100, 100).tolist())
    page.goto(f"{server.url}/#/streams/{name}")
    box = lane.locator(".u-over").bounding_box()

    def drag(starts, ends):
        for i, shares in enumerate(np.linspace(starts, ends, 8)):
            points = [{"x": box["x"] + box["width"] * x, "y": box["y"] + 60} for x in shares]
            event = {"type": "touchMove" if i else "touchStart", "touchPoints": points}
            browser.send("Input.dispatchTouchEvent", event)
        browser.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    drag([0.4, 0.6], [0.1, 0.9])
    assert indices_in_view(lane) == pytest.approx((225, 375), abs=15)
    drag([0.2], [0.7])
    assert indices_in_view(lane) == pytest.approx((150, 300), abs=15)


def test_heat_maps_are_labelled_and_names_stay_text(open_page, server, name):
    page, markup = open_page(360), '<img src=x onerror="alert(1)">'
    names, rows = [f"{markup}{i}" for i in range(10)], generate("dim_1_to_2", 1).values
    server.http.put(f"/v1/streams/{name}", json={"labels": {markup: markup}})
    alarm = server.post(name, values=rows.tolist(), channels=names).json()["alarms"][-1]
    open_alarm(page, server, alarm)
    expect(region(page, "The alarm")).to_contain_text(alarm["channels"][1]["name"])
    expect(page.locator(".heat + .scale")).to_have_count(2)
    labels = written_on(page.locator(".heat").first)
    assert len([text for text in labels if text.startswith("<img")]) == 20
    expect(page.get_by_text(f"{markup}={markup}")).to_be_visible()
    assert page.locator("main img").count() == 0
    assert "default-src 'none'" in server.http.get("/").headers["content-security-policy"]
    assert_fits(page)
    for place in "", "alarms", "incidents", "file":
        page.goto(f"{server.url}/#/{place}")
        expect(page.locator("main :is(h2, .drop):visible").first).to_be_visible()
        assert_fits(page)
