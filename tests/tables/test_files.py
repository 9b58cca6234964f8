"""Reading files."""

import gzip

import pytest

from henka.files.reading import Hints
from henka.files.series import read_dataset
from henka.schema.observations import listed
from henka.schema.times import to_datetime
from henka.tables.choices import TableError

DAYS = ["2014-02-14T00:00:00+00:00", "2014-02-15T00:00:00+00:00", "2014-02-16T00:00:00+00:00"]
YEARS = ["1871-01-01T00:00:00+00:00", "1872-01-01T00:00:00+00:00", "1875-01-01T00:00:00+00:00"]


def series(text, *columns, **hints):
    data = text if isinstance(text, bytes) else text.encode()
    return read_dataset(data, Hints(list(columns), **hints))


def read(text, *columns, **hints):
    (only,) = series(text, *columns, **hints).series
    rows = only.rows
    times = [to_datetime(time) for time in rows["time"]]
    return listed(rows), times[0] and [time.isoformat() for time in times]


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("value\n1.5\n\nNA\n3\n", None),
        ("Flow report\n\nvalue\n1.5\n#N/A\n3\n", None),
        ('value\n"1,5"\nNA\n3\n', None),
        ("v\n1.5 ms\nundefined\n3 ms\n", None),
        ("date,v\n2014021400,1.5\n2014021500,\n2014021600,3\n", DAYS),
        ("TIMESTAMP,v\n201402140000,1.5\n201402150000,\n201402160000,3\n", DAYS),
        ("Year,Month,Day,v\n2014,2,14,1.5\n2014,2,15,\n2014,2,16,3\n", DAYS),
        ("date,duration,v\n2014-02-14,3:15,1.5\n2014-02-15,0:10,\n2014-02-16,1:00,3\n", DAYS),
        ('[[1392336000.0,"1.5"],[1392422400.0,"NaN"],[1392508800.0,"3"]]', DAYS),
        (
            "t;v\n2014-02-14 02:00:00 GMT+2;1.5\n2014-02-14 22:00:00 -0200 BRST;\n"
            "Sun Feb 16 2014 01:00:00 GMT+0100 (CET);3\n",
            DAYS,
        ),
        ("1.5\nnull\n3\n", None),
        ("[1.5, null, 3]", None),
        ('{"v": 1.5}\n{}\n\n{"v": "3"}\n', None),
        (
            '{"a": {"v": 1.5}, "ts": 1392336000}\n{"ts": 1392422400}\n'
            '{"ts": 1392508800, "a": {"v": 3}}',
            DAYS,
        ),
        (
            '[{"d": "2014-02-14", "v": 1.5},\n{"d": "2014-02-15"},\n{"d": "2014-02-16", "v": 3}]',
            DAYS,
        ),
        ("sep=;\r\nDatum;Wert\r\n14.02.2014;1,5\r\n15.02.2014;\r\n16.02.2014;3\r\n;\r\n", DAYS),
        ("Report, 2014\nExported,2014-03-01\n\nday,v\n2/14/14,1.5\n2/15/14,\n2/16/14,3\n", DAYS),
        ("Report,\n2014-02-14,1.5\n2014-02-15,\n2014-02-16,3\nTotal,4.5\n", DAYS),
        ("date,v\n,ms\n14 Feb 2014,1.5\nFeb 15 2014,\ndate,v\n16-Feb-14,3\n", DAYS),
        (
            "date,time,v,note\n14/02/2014,0:00,1.5,ok\n15/02/2014,12:00 AM,,\n"
            "16/02/2014,00:00,3,\n",
            DAYS,
        ),
        ("date|v\n41684|$1.50\n41685|\n41686|$3.00\n", DAYS),
        ("date,101\n2014/2/14,1.5\n2014/2/15,\n2014/2/16,3\n", DAYS),
        ("1.5\nNA\n3", None),
        ('\ufeffvalue\r\n 1.5 \r\n""\r\n3e0\r\n\r\n\r\n', None),
        (",0\n0,1.5\n1,\n2,3\n", None),
        ("whatever,flow\n1,1.5\n2,nan\n3,3\n", None),
        ("time,flow\n0.0,1.5\n0.1,\n0.2,3\n", None),
        ("year,flow\n1871,1.5\n1872,\n1875,3\n", YEARS),
        ("1871,1.5\n1872,\n1875,3\n", YEARS),
        ("date,v\n2014-02-14,1.5\n2014-02-15,\n\n2014-02-16,3\n", DAYS),
        ("when;v\n2014-02-14T09:00+09:00;1.5\n2014-02-15 00:00:00;\n2014-02-16T00:00Z;3\n", DAYS),
        ("date\tv\t\n20140214\t1.5\t\n20140215\t\t\n20140216\t3\t\n", DAYS),
        ("timestamp,v\n1392336000,1.5\n1392422400,\n1392508800,3\n", DAYS),
        ("1392336000000,1.5\n1392422400000,\n1392508800000,3\n", DAYS),
        (",date,v\n0,2014-02-14,1.5\n1,2014-02-15,\n2,2014-02-16,3\n", DAYS),
        ("v,date\n1.5,2014-02-14\n,2014-02-15\n3,2014-02-16\n", DAYS),
        ("1.5e-0\nNA\n3", None),
        ("date,v\n2014-02-16,3\n2014-02-15,\n2014-02-14,1.5\n", DAYS),
    ],
)
def test_a_first_column_of_dates_years_or_row_numbers_is_the_axis(text, times):
    assert read(text) == ([1.5, None, 3], times)


def test_a_number_with_an_exponent_is_no_date():
    assert read("t,v\n0,1.5e-05\n1,2\n") == ([1.5e-5, 2], None)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("v\n1\n\n2\n", "line 3: empty; pass --keep-empty"),
        ("date,v\n7,1\n9,2\n", "by index"),
        ("size,v\n10,1.5\n20,2\n30,7\n", "'size' is taken for the axis"),
        ("Title\nv\n1\n", "line 1: above the data"),
        ("v,note\n1.5,a\n", "column 'note'"),
        ("k,v\n2014-02-14,1\nSum,1\n", "line 3: totals"),
    ],
)
def test_whatever_is_left_out_or_may_surprise_is_announced(text, note):
    assert note in " ".join(series(text).notes)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1\u00a0234,5", 1234.5),
        ("1'234", 1234),
        ("0,125", 0.125),
        ("(7.5)", -7.5),
        ("7,5-", -7.5),
        ("\u22127", -7),
        ("45 %", 45),
        ("1,5e3", 1500),
    ],
)
def test_numbers_as_people_write_them(cell, value):
    assert read(f"date;v\n2014-02-14;{cell}\n")[0] == [value]


@pytest.mark.parametrize(
    ("text", "hints", "values", "times"),
    [
        ("v\n1\n\n2\n", {"keep_empty": True}, [1, None, 2], None),
        ("12,5\n7\n", {"decimal": ","}, [12.5, 7], None),
        ("12,5\n7,9\n", {"decimal": "."}, [[12, 5], [7, 9]], None),
        ("a;b\n2.515;0,5\n1;1\n", {}, [[2515, 0.5], [1, 1]], None),
        ("0\n1.5\n2.5\n", {}, [1.5, 2.5], None),
        (",200,404\n0,7,8\n1,9,6\n", {}, [[7, 8], [9, 6]], None),
        ("a b\n1.5e+00  2\n3 4\n", {}, [[1.5, 2], [3, 4]], None),
        ("n,v\n5,1\n9,2\n7,3\n", {}, [[5, 1], [9, 2], [7, 3]], None),
        ("v\n1\n".encode("utf-16"), {"encoding": "utf-16"}, [1], None),
        ("d,v\n02/03/2014,1\n", {"dates": "day-first"}, [1], ["2014-03-02T00:00"]),
        ("d,v\n02/03/2014,1\n", {"dates": "month-first"}, [1], ["2014-02-03T00:00"]),
        ("date,v\n2014 045,1\n", {"dates": "%Y %j"}, [1], ["2014-02-14T00:00"]),
        ("time,v\n41684.5,1\n", {"dates": "serial"}, [1], ["2014-02-14T12:00"]),
        (
            "t,v\n2014-10-26 02:30,1\n2014-10-26 02:00,2\n2014-10-26 03:00,3\n",
            {"timezone": "Europe/Berlin"},
            [1, 2, 3],
            ["2014-10-26T00:30", "2014-10-26T01:00", "2014-10-26T02:00"],
        ),
    ],
)
def test_an_option_settles_what_the_file_leaves_open(text, hints, values, times):
    assert read(text, **hints) == (values, times and [f"{time}:00+00:00" for time in times])


def test_a_lone_or_chosen_column_is_data_whatever_it_looks_like():
    assert read("year\n1871\n1872\n") == ([1871, 1872], None)
    assert read("host,v\n10.0.0.1,5\n", "v") == ([5], None)
    assert read("t,v\n1000,5\n1001,6\n") == ([5, 6], None)
    assert read("n,v\n1,5\n2,6\n", "n") == ([1, 2], None)
    assert read("date,a,b\n2014-02-14,1,2\n", "b") == ([2], DAYS[:1])
    assert read("date,v\n02/03/2014,1\n01/03/2014,2\n", untimed=True) == ([1, 2], None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("value\n", "no rows"),
        ("date,v\n2014-02-14,\n", "no values"),
        ("value\n1\noops\n", "line 3, column 'value': 'oops' is not a number"),
        ("value\n1\n1e60\n", "line 3, .* beyond"),
        ("12,5\n-3,25\n7,0\n", "decimal comma"),
        ("value\n1,5\n", "--decimal"),
        ("a,b\n1.5,2\n3.5\n4,5\n", "line 3 has 1 cells"),
        ("a,b\n5,x\n3,2\n", "line 2, column 'b': 'x' is not a number"),
        ("value\n12ms\n3\n4\n", "line 3, .* another unit"),
        ('a,b\n"2,515",7\n987,4\n', "line 2, .* --decimal"),
        ("a;b\n2.515;7\n987;4\n", "line 2, .* --decimal"),
        ("a;b\n2,5;7\n9.87;4\n", "line 3, .* such as 1234,5"),
        ("a b\n10 100\n11 101\n", "one number or several"),
        ("v\n900 ms\n1.2 MB\n", "another unit"),
        ("v\n900\n1.2 m\n", "another unit"),
        ("v\n$1\n€2\n", "another unit"),
        ('a,b\n1.5,"2\n3.5,4\n', "line 2 has a quotation mark"),
        ('{"v": 1}\n{"v": }\n', "line 2 is not JSON"),
        ('{"v": 1}\n{"v": true}\n', "line 2, .* not a number"),
        ("date,v\n26/03/01,1\n26/03/02,2\n", "--dates year-first"),
        ("time,v\n45352,1\n45353,2\n", "--dates serial"),
        ("date,v\n2014-02-14,1\nnow,2\n", "line 3, .* not a time"),
        ("a,a\n5,1\n3,2\n", "same name"),
        ("date,v\n02/03/2014,1\n", "line 2, .* --dates day-first or --dates month-first"),
        ("date,v\n2014-02-14,1\n,2\n", "line 3, .* not a time"),
        ("day,v\nJan-05,1\nJan-06,2\n", "may lack its year.* --dates %b-%y"),
        ("v\n1\n2\n1O\n4\n5\n6\n7\n", "line 4, .* not a number"),
        ("t,v\n1,5\n,6\n3,7\n", "line 3, .* no place on an axis"),
        ('[{"v": 1}, {"v": "1x2"}, {"v": 3}]', "record 2, column 'v'"),
        ('{"a": [{"v": 1}],\n "b": [{"v": 2}]}', "both 'a' and 'b' hold records"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\x10", "a picture or another binary file"),
        (gzip.compress(b"v\n1\n2\n", mtime=0), "a picture or another binary file"),
        (
            "m," + ",".join(f"2026-01-{d}" for d in range(10, 22)) + "\na" + ",1" * 12,
            "run along line 1",
        ),
        ('{"r": [{"m": "a", "v": [[1, 2]]}]}', "the arrays in 'v' are not read"),
        (b"PK\3\4 and no more", "no readable .xlsx"),
        ("größe\n1\n".encode("cp1252"), "not UTF-8 .* --encoding"),
        ("value\n1\n".encode("utf-16"), "not UTF-8 .* --encoding"),
    ],
)
def test_what_cannot_be_read_is_named(text, cause):
    with pytest.raises(TableError, match=cause):
        read(text)
