"""Files in the shapes that common tools export."""

import io
import json
import zipfile
from datetime import UTC, datetime, time, timedelta

import numpy as np
import openpyxl
import pytest

from henka.files.reading import Hints
from henka.files.series import read_dataset
from henka.schema.observations import listed, listed_times
from henka.tables.choices import TableError

START = datetime(2026, 3, 10, 10, tzinfo=UTC)
TIMES = [START + timedelta(minutes=i) for i in range(40)]
VALUES = np.random.default_rng(0).normal(50, 3, 40).round(2).tolist()
ROWS = [(moment.strftime("%FT%TZ"), value) for moment, value in zip(TIMES, VALUES, strict=True)]
SHUFFLED = [ROWS[i] for i in np.random.default_rng(0).permutation(40)]


def read(data, **hints):
    found = read_dataset(data if isinstance(data, bytes) else data.encode(), Hints(**hints))
    (series,) = found.series
    return series, " ".join(found.notes)


def lines(header, form, rows=ROWS):
    return header + "\n" + "".join(form.format(*row) + "\n" for row in rows)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


CELLS = [[t.replace(tzinfo=None), value] for t, value in zip(TIMES, VALUES, strict=True)]
EXPORTS = {
    "constant bounds before the times": (
        lines(
            "#group,false,false,true,false,false\n,result,table,_start,_time,_value",
            ",,0,2026-03-10T10:00:00Z,{},{}",
        ),
        "Left out the times in '_start'",
    ),
    "a day before the times": (lines("day,at,v", "{0:.10},{0},{1}"), "--axis"),
    "unordered times before ordered ones": (
        lines(
            "updated,created,v",
            "{},{},{}",
            [(s[0], *r) for s, r in zip(SHUFFLED, ROWS, strict=True)],
        ),
        "'updated'",
    ),
    "other times with gaps": (
        lines("opened,closed,v", "{0},{2},{1}", [(*r, r[0] * (i % 2)) for i, r in enumerate(ROWS)]),
        "'closed'",
    ),
    "unordered rows": (lines("Timestamp,Average", "{},{}", SHUFFLED), "sorted by 'Timestamp'"),
    "records in an object": (
        json.dumps({"n": 40, "r": {"points": [{"t": t, "v": v} for t, v in SHUFFLED]}}, indent=1),
        "sorted",
    ),
    "columns in an object": (json.dumps({"Times": [t for t, _ in ROWS], "Values": VALUES}), ""),
    "a title with a date": (lines("Report,\n01/02/2026,\ntime,v", "{},{}"), "lines 1, 2: above"),
    "units below blank names": (lines('" ",TT101\n" ",DEG C', "{},{}"), "line 2: above"),
    "a total in any language": (lines("Datum;v", "{};{}") + "Yhteensä;2001.5\n", "line 42: totals"),
    "a source and a count": (lines("t,v", "{},{}") + "(40 rows)\nSource: us\n", "lines 42, 43"),
    "one odd space": (lines("t,host,v", "{},web one,{}").replace("b o", "b\xa0o", 1), "'host'"),
    "a title as wide as the table, and three headers": (
        lines("TOA5,CR1000,7,x\nTIMESTAMP,v\nTS,DEG C\n,Avg", "{},{}"),
        "lines 1, 3, 4",
    ),
    "records beside deeper ones": (
        json.dumps(
            {"host": {"caches": [{"size": 1}]}, "runs": [{"t": t, "v": v} for t, v in ROWS]}
        ),
        "",
    ),
    "columns in a record": (
        json.dumps({"Results": [{"Times": [t for t, _ in ROWS], "Values": VALUES}]}),
        "",
    ),
    "a workbook": (workbook(data=[["time", "v"], *CELLS]), ""),
    "a workbook with a cover, a margin, and clocks": (
        workbook(
            cover=[["Read me"]],
            data=[[], [None, "Report"], [None, "date", "time", "v"]]
            + [[None, t.date(), time(t.hour, t.minute), v] for t, v in CELLS],
        ),
        "Read 'data', the longest sheet",
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_clean_series_and_says_what_it_did(name):
    data, note = EXPORTS[name]
    series, notes = read(data)
    assert (listed(series.rows), listed_times(series.rows)) == (VALUES, TIMES)
    assert note in notes if note else not notes
    assert series.columns != ["DEG C"]


def test_an_option_overrules_the_axis_or_the_sheet():
    series, notes = read(EXPORTS["unordered times before ordered ones"][0], axis="updated")
    assert listed(series.rows) == [VALUES[SHUFFLED.index(row)] for row in ROWS]
    assert notes == "The rows were out of order, so they are sorted by 'updated'."
    data = workbook(short=[["v"], [1], ["#DIV/0!"], [2], [3], [4]], long=CELLS)
    assert listed(read(data, sheet="short")[0].rows) == [1, None, 2, 3, 4]
    with pytest.raises(TableError, match=r"no sheet 'x'.*'short', 'long'"):
        read(data, sheet="x")
    with pytest.raises(TableError, match="no column 'x'; there are 'a', 'b'"):
        read("a,b\n1,2\n", axis="x")


def test_a_workbook_that_would_swell_is_refused():
    book = openpyxl.Workbook()
    for row in range(1, 1000):
        book.active.cell(row, 4000, 1)
    book.save(far := io.BytesIO())
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 10**7)
    for data, cause in (far, "nearly all empty"), (bomb, "unzips to over 200 times"):
        with pytest.raises(TableError, match=cause):
            read(data.getvalue())


@pytest.mark.parametrize("word", ["-", "Bad Input", "I/O Timeout", "#DIV/0!", "Err:502", "+Inf"])
def test_a_few_words_among_numbers_are_missing_values(word):
    rows = [(t, word if i in (0, 7, 39) else v) for i, (t, v) in enumerate(ROWS)]
    series, notes = read(lines("time,v", "{},{}", rows))
    assert listed(series.rows) == [None if v == word else v for _, v in rows]
    assert f"words such as {word!r} are missing values: lines 2, 9, 41" in notes


def test_many_words_are_missing_values_only_on_request():
    text = lines("time,v", "{},{}", [(t, v if i % 3 else "Bad") for i, (t, v) in enumerate(ROWS)])
    with pytest.raises(TableError, match=r"line 2, column 'v': 'Bad' .* --column"):
        read(text)
    assert listed(read(text, columns=["v"])[0].rows).count(None) == 14


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["900 ms", "1.2 s", "0", "350 µs", "1.5 mins"], [900, 1200, 0, 0.35, 90_000]),
        (["30 s", "2 m", "1 hour"], [30, 120, 3600]),
        (["900ms", "1.2s"], [900, 1200]),
        (["512 MiB", "1.5 GiB", "1024 KiB"], [512, 1536, 1]),
        (["900 B", "1.2 kB", "3 MB"], [900, 1200, 3e6]),
        (["831", "1.2 K", "2 Mil"], [831, 1200, 2e6]),
        (["850.2K", "1.2M", "1.1B"], [850.2, 1200, 1.1e6]),
        (["900 req/s", "1.2K req/s"], [900, 1200]),
        (["$900", "$1.2K"], [900, 1200]),
        (["900 m", "1.2 km"], [900, 1200]),
        (["900 kb/s", "1.2 Mb/s"], [900, 1200]),
    ],
)
def test_scaled_units_of_one_quantity_are_converted_to_the_first(cells, values):
    series, notes = read("\n".join(["v", *cells]))
    assert listed(series.rows) == pytest.approx(values)
    assert "'v' is converted to" in notes


def times_of(cells, **hints):
    text = "t;v\n" + "".join(f"{cell};{i}\n" for i, cell in enumerate(cells))
    series, _ = read(text, **hints)
    assert listed(series.rows) in (list(range(len(cells))), list(range(len(cells)))[::-1])
    return [each.strftime("%F %H:%M") for each in listed_times(series.rows)]


@pytest.mark.parametrize(
    "cell",
    [
        "20260131T120000Z",
        "20260131T130000+0100",
        "1/31/2026 1:00 PM +0100",
        "1/31/2026 12 PM UTC",
        "2026-01-31T12Z",
        "2026-01-31 07:00:00 -05",
        "2026-01-31 12:00:00 +0000 UTC",
        "31/Jan/2026:13:00:00 +0100",
        "Sat, 31 Jan 2026 12:00:00 GMT",
        "Sat Jan 31 12:00:00 UTC 2026",
        "January 31st, 2026 at 2:00 pm GMT+2",
        "2026-01-31 21:00",
        "2026-01-31_21-00-00",
        "Jan 31, 2026 @ 21:00:00.000",
        "2026年1月31日 21:00",
    ],
)
def test_a_zone_in_the_cell_beats_the_option(cell):
    assert times_of([cell], timezone="Asia/Tokyo") == ["2026-01-31 12:00"]


def test_short_years_keep_their_order_across_the_turn_of_their_century():
    for cells in ["Nov-49", "Dec-49", "Jan-50"], ["Jan-50", "Dec-49", "Nov-49"]:
        assert times_of(cells) == ["1949-11-01 00:00", "1949-12-01 00:00", "1950-01-01 00:00"]


def test_each_cell_has_its_own_zone_in_any_form():
    cells, hints = ["2026-01-31 12:00", "2026-01-31 13:00Z"], {"timezone": "Europe/Berlin"}
    assert times_of(cells, **hints) == ["2026-01-31 11:00", "2026-01-31 13:00"]
    assert times_of(["2026 031 12 +0000"], dates="%Y %j %H %z", **hints) == ["2026-01-31 12:00"]
    assert times_of(["2026 031 UTC"], dates="%Y %j %Z", **hints) == ["2026-01-31 00:00"]
    assert times_of(["2026-01-31 UTC"], **hints) == ["2026-01-31 00:00"]


@pytest.mark.parametrize("form", ["1 Jan {}", "01.01.{}", "Jan-{}", "Jan 1, {}", "1-Jan-{}"])
@pytest.mark.parametrize(("short", "year"), [("70", 1970), ("55", 1955), ("05", 2005)])
def test_a_short_year_is_the_same_in_every_form(form, short, year):
    assert times_of([form.format(short)]) == [f"{year}-01-01 00:00"]


@pytest.mark.parametrize(
    ("zone", "cells", "expected"),
    [
        ("America/Sao_Paulo", ["2018-11-03", "2018-11-04"], ["11-03 03:00", "11-04 03:00"]),
        ("America/Havana", ["2018-11-03", "2018-11-04"], ["11-03 04:00", "11-04 04:00"]),
        ("Europe/Berlin", ["2018-03-24 02:00", "2018-03-25 02:00"], ["03-24 01:00", "03-25 01:00"]),
        ("Europe/Berlin", ["2018-10-28 02:00", "2018-10-29 02:00"], ["10-28 00:00", "10-29 01:00"]),
        ("Europe/Berlin", ["2018-10-28 02:00"] * 2, ["10-28 00:00", "10-28 01:00"]),
        (
            "Europe/Berlin",
            [f"2018-10-28 {clock}" for clock in ("03:00", "02:30", "02:00", "02:30", "01:30")],
            ["10-27 23:30", "10-28 00:30", "10-28 01:00", "10-28 01:30", "10-28 02:00"],
        ),
    ],
)
def test_a_time_that_clocks_skipped_or_doubled_stops_no_file(zone, cells, expected):
    assert times_of(cells, timezone=zone) == [f"2018-{each}" for each in expected]
