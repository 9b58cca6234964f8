"""A table's series are told apart, whatever its key is called. Other columns are not keys."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest

from henka.files.reading import Hints
from henka.files.series import read_dataset
from henka.tables.choices import TableError

ROWS = 120
START = pd.Timestamp("2026-02-02")
COMMITS = [hashlib.sha1(b"%d" % i).hexdigest()[:7] for i in range(ROWS)]


def read(frame, **hints):
    return read_dataset(frame.to_csv(index=False).encode(), Hints(**hints))


def long_frame(keys, timing, seed=0, levels=(100, 20, 60)):
    """Make one series for each key, with times that are shared, offset, loose or left out."""
    random, parts = np.random.default_rng(seed), []
    for i, (key, level) in enumerate(zip(keys, levels, strict=False)):
        seconds = {
            "shared": 300 * np.arange(ROWS),
            "offset": 300 * np.arange(ROWS) + 7 * i,
            "in turn": 300 * np.arange(ROWS) + 300 // len(keys) * i,
            "own rates": (300 + 150 * i) * np.arange(ROWS) + 7 * i,
            "loose": np.sort(random.uniform(0, 300 * ROWS, ROWS)).round(3),
        }[timing]
        values = random.normal(level, 2, ROWS).round(2)
        parts.append(
            pd.DataFrame({"time": START + pd.to_timedelta(seconds, "s"), "zq": key, "v": values})
        )
    return pd.concat(parts), {str(part.zq[0]): part.v.tolist() for part in parts}


def values_by_name(dataset):
    return {each.name: each.rows["value"].tolist() for each in dataset.series}


@pytest.mark.parametrize("keys", [("a", "b"), ("x", "y", "z"), (1, 2), (7, 30, 11)])
@pytest.mark.parametrize("timing", ["shared", "offset", "in turn", "own rates"])
@pytest.mark.parametrize("order", ["blocks", "by time", "newest first", "shuffled"])
def test_a_key_of_any_name_is_found(keys, timing, order):
    frame, expected = long_frame(keys, timing)
    if order != "blocks":
        frame = frame.sort_values("time", ascending=order == "by time", kind="stable")
    dataset = read(frame.sample(frac=1, random_state=0) if order == "shuffled" else frame)
    assert (dataset.keys, values_by_name(dataset)) == (["zq"], expected)


@pytest.mark.parametrize("keys", [("a", "b"), (1, 2)])
def test_series_without_times_are_told_apart_by_their_turns(keys):
    frame, expected = long_frame(keys, "shared")
    frame = frame.sort_values("time", kind="stable")
    assert values_by_name(read(frame[["v", "zq"]])) == expected
    assert values_by_name(read(frame, untimed=True)) == expected
    assert values_by_name(read(frame, columns=["v"])) == expected


@pytest.mark.parametrize("keys", [("a", "b"), (1, 2)])
def test_series_that_look_alike_are_found_by_their_times_or_else_mentioned(keys):
    frame, expected = long_frame(keys, "shared", levels=(50, 50))
    assert values_by_name(read(frame)) == expected
    for unclear in long_frame(keys, "in turn", levels=(50, 50))[0], frame[["v", "zq"]]:
        assert "If column 'zq' tells 2 series apart, pass --by zq." in read(unclear).notes


def test_an_unclear_column_is_named_with_options_that_work():
    frame, expected = long_frame((1, 2), "loose")
    with pytest.raises(TableError, match=r"'zq' may tell 2 series .* --by zq if so, .* --by none"):
        read(frame)
    assert values_by_name(read(frame, by=["zq"])) == expected
    assert [each.columns for each in read(frame, by=["none"]).series] == [["zq", "v"]]
    assert values_by_name(read(frame.rename(columns={"zq": "device_id"}))) == expected
    assert list(values_by_name(read(frame.replace({"zq": {1: "a", 2: "b"}})))) == ["a", "b"]


def test_series_that_follow_each_other_without_a_key_are_not_sorted_into_one():
    frame = long_frame(("a", "b"), "shared")[0].drop(columns="zq")
    with pytest.raises(TableError, match=r"start again.* --by none"):
        read(frame)
    assert len(read(frame, by=["none"]).series[0].rows) == 2 * ROWS


def test_several_keys_make_names_and_labels():
    rows = [
        (i, START + pd.Timedelta(minutes=t), line, f"zone-{line}", unit, t + 0.5, 2 * t + 0.5)
        for t in range(20)
        for i, (line, unit) in enumerate([("a", 1), ("a", 2), ("b", 1), ("b", 2)])
    ]
    frame = pd.DataFrame(rows, columns=["table", "time", "line", "zone", "unit", "p", "q"])
    joint = read(frame.drop(columns="table"))
    assert [(each.name, each.columns) for each in joint.series[:2]] == [
        ("a.1", ["p", "q"]),
        ("a.2", ["p", "q"]),
    ]
    last = read(frame, by=["line", "unit"], each=True).series[-1]
    assert last.name == "b.2.q"
    assert last.labels == {"metric": "q", "line": "b", "unit": "2", "zone": "zone-b", "table": "3"}


@pytest.mark.parametrize("seed", range(20))
def test_states_counts_and_the_calendar_are_no_keys(seed):
    random, count = np.random.default_rng(seed), 400
    times = pd.date_range(START, periods=count, freq="D" if seed % 2 else "h")
    errors, is_on = random.poisson(0.7, count), np.arange(count) // 25 % 2
    level = 100 - 30 * (times.day_of_week > 4) + 10 * np.sin(times.hour / 24 * 2 * np.pi)
    frame = pd.DataFrame(
        {
            "time": times,
            "weekday": times.day_name(),
            "weekend": (times.day_of_week > 4).astype(int),
            "hour_of_day": times.hour,
            "quality": random.choice(["Good", "Fair"], count, p=[0.9, 0.1]),
            "version": [f"v{i // 100}" for i in range(count)],
            "errors": errors,
            "error_rate": errors / random.normal(100, 1, count),
            "pump": is_on,
            "current": 5 * is_on + random.normal(0, 0.1, count),
            "die": random.integers(1, 7, count),
            "load": level + random.normal(0, 1, count),
        }
    )
    dataset = read(frame)
    assert (dataset.is_fleet, dataset.series[0].row_names) == (False, None)


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("tag", [f"TI-{i}" for i in range(15)]),
        ("version", list(range(20, 35))),
        ("quantile", [0.5, 0.9, 0.99]),
        ("channel", ["#general", "#ops"]),
        ("ip", ["192.168.100.101", "192.168.100.102"]),
    ],
)
def test_a_key_may_look_like_something_else(name, keys):
    frame, expected = long_frame(keys, "shared", levels=range(10, 200, 10))
    assert values_by_name(read(frame.rename(columns={"zq": name}))) == expected


@pytest.mark.parametrize(("coarse", "fine"), [("year", "quarter"), ("epoch", "batch")])
def test_a_finer_part_of_the_axis_is_no_key(coarse, fine):
    rows = np.arange(ROWS)
    dataset = read(pd.DataFrame({coarse: 1990 + rows // 4, fine: rows % 4, "v": np.sin(rows)}))
    assert not dataset.is_fleet
    assert f"pass --by {fine}" in dataset.notes[-1]


def test_years_that_start_again_for_each_key_are_the_axis():
    frame = pd.DataFrame({"land": np.repeat(["a", "b"], 30), "Year": np.tile(range(1990, 2020), 2)})
    dataset = read(frame.assign(gdp=np.sin(range(60))))
    assert (dataset.axis, dataset.keys, dataset.series[0].columns) == ("Year", ["land"], ["gdp"])


@pytest.mark.parametrize(("states", "share"), [((0, 1), 0.5), (("ok", "err"), 0.1)])
def test_a_state_of_an_evenly_spaced_series_is_only_mentioned(states, share):
    frame = long_frame(("a",), "shared")[0]
    is_on = np.random.default_rng(0).random(ROWS) < share
    dataset = read(frame.assign(zq=np.where(is_on, *states[::-1]), v=frame.v + 300 * is_on))
    assert (dataset.is_fleet, "pass --by zq" in dataset.notes[0]) == (False, True)


def test_a_jobs_runner_is_no_key_and_a_rebased_commit_keeps_its_place():
    frame = long_frame(("a", "b"), "shared")[0].assign(commit=COMMITS * 2)
    frame["host"] = [f"runner-{i % 6}" for i in range(ROWS)] * 2
    frame.loc[ROWS - 1, "time"] = START
    for count in 10, ROWS:
        dataset = read(frame[frame.index >= ROWS - count])
        assert (dataset.keys, dataset.series[0].row_names) == (["zq"], COMMITS[-count:])


def test_a_key_beside_the_chosen_one_is_mentioned():
    frame = long_frame(("a", "b"), "shared")[0]
    dataset = read(pd.concat([frame.assign(site="x"), frame.assign(site="y")]), by=["site"])
    assert "tells 2 series apart, pass --by site --by zq" in dataset.notes[0]


def test_a_services_version_names_no_rows():
    times = pd.date_range(START, periods=600, freq="min")
    frame = pd.DataFrame(
        {"time": times, "sha": np.repeat(COMMITS[:20], 30), "v": np.sin(range(600))}
    )
    (series,) = read(frame).series
    assert (series.row_names, series.are_runs) == (None, False)
    benchmarks = read(frame.assign(benchmark=[f"b{i % 30}" for i in range(600)])).series
    assert [each.row_names for each in benchmarks] == [COMMITS[:20]] * 30


def test_counts_at_repeated_times_are_no_key():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"time": 1_773_136_800 + np.arange(600) // 2, "v": random.normal(size=600)}
    )
    for most in 2, 5, 40:
        assert not read(frame.assign(retries=random.integers(0, most, 600))).is_fleet


@pytest.mark.parametrize(
    ("name", "cells", "are_runs"),
    [
        ("commit", COMMITS, True),
        ("what", COMMITS, True),
        ("version", [f"1.{i // 10 + 1}.{i % 10 + 10}" for i in range(ROWS)], True),
        ("build", [str(1000 + 3 * i + i % 2) for i in range(ROWS)], True),
        ("lot", [f"L{i}x" for i in range(ROWS)], False),
    ],
)
def test_a_column_of_names_is_the_axis(name, cells, are_runs):
    values = np.random.default_rng(0).normal(size=ROWS)
    dataset = read(pd.DataFrame({name: cells, "v": values}))
    (series,) = dataset.series
    assert (dataset.axis, series.row_names, series.are_runs) == (name, cells, are_runs)


@pytest.mark.parametrize("order", ["commit", "zq"])
def test_a_long_file_of_benchmarks_has_a_series_for_each(order):
    frame, expected = long_frame(("index", "sample"), "shared", levels=(50, 50))
    frame = frame.assign(commit=COMMITS * 2)[["zq", "commit", "v"]]
    dataset = read(frame.sort_index(kind="stable") if order == "commit" else frame)
    assert (values_by_name(dataset), dataset.series[1].row_names) == (expected, COMMITS)
    with pytest.raises(TableError, match="names in 'commit' come again"):
        read(frame.drop(columns="zq"))


def test_times_order_the_commits_beside_them():
    frame = long_frame(("a",), "shared")[0].assign(commit=COMMITS, trace=COMMITS[::-1])[::-1]
    for hints, axis in ({}, "time"), ({"axis": "commit"}, "commit"):
        dataset = read(frame, **hints)
        assert (dataset.axis, dataset.series[0].row_names) == (axis, COMMITS)
    assert read(frame.drop(columns="commit")).series[0].row_names is None


def test_each_of_many_documents_gives_its_records_its_commit():
    runs = [
        {"run": {"sha": sha}, "results": [{"name": n, "median": i + 0.5} for n in "ab"]}
        for i, sha in enumerate(COMMITS)
    ]
    dataset = read_dataset("".join(json.dumps(e, indent=1) for e in runs).encode(), Hints())
    assert [(each.name, each.row_names) for each in dataset.series] == [
        ("a", COMMITS),
        ("b", COMMITS),
    ]


def test_many_columns_along_commits_are_series_of_their_own():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 17))).add_prefix("m")
    assert "pass --each" in read(wide).notes[0]
    assert len(read(wide, each=True).series) == len(read(wide.assign(sha=COMMITS)).series) == 17
    assert not read(wide.assign(sha=COMMITS), each=False).is_fleet
