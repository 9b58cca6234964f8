"""Reading files."""

import numpy as np
import pytest

from henka.cli.errors import CommandError
from henka.cli.series import read_series
from henka.streams.times import to_datetime

DAYS = ["2014-02-14T00:00:00+00:00", "2014-02-15T00:00:00+00:00", "2014-02-16T00:00:00+00:00"]
YEARS = ["1871-01-01T00:00:00+00:00", "1872-01-01T00:00:00+00:00", "1875-01-01T00:00:00+00:00"]


@pytest.fixture
def read(tmp_path):
    def read(text, *columns, untimed=False):
        (tmp_path / "f.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        rows = read_series(str(tmp_path / "f.csv"), list(columns), untimed).rows
        times = [to_datetime(time) for time in rows["time"]]
        values = [None if np.isnan(value) else value for value in rows["value"]]
        return values, times[0] and [time.isoformat() for time in times]

    return read


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("value\n1.5\n\n3\n", None),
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
def test_a_first_column_of_dates_years_or_row_numbers_is_the_axis(read, text, times):
    assert read(text) == ([1.5, None, 3], times)


def test_a_number_with_an_exponent_is_no_date(read):
    assert read("t,v\n0,1.5e-05\n1,2\n") == ([1.5e-5, 2], None)


@pytest.mark.parametrize(
    ("text", "note"), [("v\n1\n\n2\n", "as missing"), ("date,v\n45352,1\n45353,2\n", "by index")]
)
def test_a_reading_that_may_surprise_is_announced(read, caplog, text, note):
    read(text)
    assert note in caplog.text


def test_a_lone_or_chosen_column_is_data_whatever_it_looks_like(read):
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
        ("value\n1\ninf\n", "line 3, .* beyond"),
        ("12,5\n-3,25\n7,0\n", "decimal comma"),
        ("value\n1,5\n", "line 2 has 2 cells"),
        ("a,b\n5,x\n3,y\n", "'x' is not a number .* with --column"),
        ("a,a\n5,1\n3,2\n", "same name"),
        ("date,v\n02/03/2014,1\n", "line 2, .* --untimed"),
        ("date,v\n2014-02-14,1\n,2\n", "line 3, .* not a time"),
        ("date,v\n2014-02-14,1\n2014-02-16,2\n2014-02-15,3\n", "line 4, .* earlier"),
        ("value\n1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, cause):
    with pytest.raises(CommandError, match=cause):
        read(text)
