"""Try a file."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import henka
from tests.processes import Server
from tests.series import half_hourly, steps, with_spike
from tests.web.reading import button, card_figures, items, panel, region, sweep

LATENCY = Path(__file__).parents[2] / "docs" / "latency.csv"


@pytest.fixture
def give(page, server):
    def give(text):
        page.goto(f"{server.url}/#/file")
        file = {"name": "f.csv", "mimeType": "text/csv", "buffer": text.encode()}
        page.locator("input[type=file]").set_input_files(file)

    return give


def test_a_file_is_tried_with_spikes_on_request(page, give):
    give("\n".join(map(str, with_spike())))
    expect(page.get_by_text("f.csv: 600 observations")).to_be_visible()
    spikes = items(page).filter(has_text="spike")
    expect(spikes).to_have_count(0)
    page.get_by_label("Spikes").select_option("on")
    expect(spikes).to_have_count(1)


def test_the_sample_has_several_series_and_is_kept_while_other_views_are_open(page, server):
    page.goto(f"{server.url}/#/file")
    chooser = page.get_by_role("combobox", name=re.compile("^Series"))
    button(page, "Try a sample").click()
    expect(items(page, "Incidents")).to_contain_text(["on 2 hosts", "spiked"])
    items(page).filter(has_text="level rose from 105").click()
    expect(region(page, "The alarm")).to_contain_text("level rose from 105")
    expect(chooser).to_have_value("web-2")
    page.get_by_role("link", name="Alarms", exact=True).click()
    expect(page.get_by_label("Kind")).to_be_visible()
    page.go_back()
    expect(region(page, "The alarm")).to_contain_text("level rose from 105")
    assert any("counted in After" in text for text in sweep(panel(page, "Observations")))
    chooser.select_option(label="web-1: 0 alarms")
    expect(region(page, "The alarm")).to_be_hidden()


def test_a_seasonal_series_among_several_shows_what_was_expected(page, give):
    rows = (f"{t},{k},{v}\n" for t, v in zip(*half_hourly(), strict=True) for k in ("a/1", "b"))
    give("time,site,rides\n" + "".join(rows))
    items(page).filter(has_text="level fell", has_not_text="back to normal").first.click()
    expect(region(page, "The alarm")).to_be_visible()
    assert card_figures(page)[""] == ["Expected", "Observed"]
    assert any("expected" in text for text in sweep(panel(page, "Observations")))


def test_a_date_format_is_typed_and_a_column_name_may_have_a_comma(page, give):
    rows = zip(steps(5, 5, length=100), steps(100, 110, length=100), strict=True)
    give('day,x,"ms, p99"\n' + "".join(f"2026 {i + 1},{a},{b}\n" for i, (a, b) in enumerate(rows)))
    expect(page.get_by_text("reading…")).to_be_hidden()
    page.locator("details").first.evaluate("details => details.open = true")
    for name, text in ("--axis", "day"), ("--dates", "%Y %j"), ("--column", "ms, p99"):
        page.get_by_label(name).fill(text)
        page.get_by_label(name).blur()
    expect(page.get_by_text("200 observations of ms, p99")).to_be_visible()
    expect(items(page)).to_contain_text([re.compile("level rose.*at 2026-04-11")])


def test_quick_slider_moves_end_at_the_librarys_alarms_and_nothing_is_stored(page, tmp_path):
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
        found, statuses = [], set()
        page.on("response", lambda reply: "detect" in reply.url and statuses.add(reply.status))
        for key, every in ("Home", 10**12), ("End", 100):
            for each in [*["Home", "End"] * 10, key]:
                page.get_by_role("slider").press(each)
            found.append([a.summary for a in henka.detect(values, false_alarm_every=every).alarms])
            expect(page.locator("[aria-busy=true]")).to_have_count(0)
            expect(items(page)).to_have_count(len(found[-1]))
            expect(items(page)).to_contain_text(found[-1][::-1])
        assert (len(found[0]) < len(found[1]), statuses) == (True, {200})
        assert server.get("/v1/streams")["total"] == 0
        assert server.get("/v1/events")["events"] == []

        server.kill()
        page.locator("input[type=file]").set_input_files(LATENCY)
        expect(page.locator("main .bad")).to_have_text("No answer came from Henka. Try again")
        server.start()
        button(page, "Try again").click()
        items(page).filter(has_text="level fell from 16").click()
        expect(region(page, "The alarm")).to_contain_text("2026-03-02 13:30")


def test_a_files_error_is_in_view_on_a_phone(page, give):
    page.set_viewport_size({"width": 390, "height": 844})
    give("day,ms\n" + "".join(f"2025 {day:03},{day}\n" for day in range(1, 60)))
    expect(page.locator("main .bad")).to_be_in_viewport(ratio=1)
