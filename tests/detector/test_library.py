import copy
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import henka
from tests.series import steps

VALUES = steps(0, 8)
SECONDS = 1_700_000_000.25 + 60 * np.arange(600)
INDEX = pd.to_datetime(SECONDS, unit="s", utc=True)


def test_importing_loads_no_web_framework_and_no_redis_client():
    code = "import henka, sys; henka.detect([1, 2]); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "numba" in modules
    assert not modules & {"fastapi", "starlette", "uvicorn", "redis", "matplotlib"}


def test_the_client_loads_no_compiler():
    code = "import sys; from henka import Alarm, AsyncClient, Client, Settings; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "henka.client.blocking" in modules
    assert not modules & {"numba", "llvmlite", "henka_kernels", "scipy", "pandas"}


def test_compiling_the_kernels_leaves_none_for_later():
    code = """
import gc, numba
from henka.detection.warm_up import compile_kernels
compile_kernels()
kernels = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
print(*{len(each.signatures) for each in kernels if each.__module__.startswith("henka_kernels")})
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1"]


def test_a_detector_shows_only_what_the_docs_name():
    docs = (Path(__file__).parents[2] / "docs" / "library-and-cli.md").read_text()
    public = [name for name in dir(henka.Detector) if not name.startswith("_")]
    assert [name for name in public if not re.search(rf"\.{name}\b", docs)] == []


@pytest.mark.parametrize(
    "convert",
    [
        lambda v: [None if np.isnan(x) else x for x in v],
        lambda v: v[:, None],
        lambda v: np.repeat(v, 2)[::2],
        lambda v: np.ma.array(np.nan_to_num(v, nan=99), mask=np.isnan(v)),
        pd.Series,
        pd.DataFrame,
        lambda v: pd.Series(v, dtype="Float64"),
    ],
)
def test_any_array_of_one_channel_gives_the_same_result(convert):
    values = np.where(np.arange(600) % 50 == 7, np.nan, VALUES)
    assert henka.detect(convert(values)) == henka.detect(values)


@pytest.mark.parametrize(
    ("values", "timestamps"),
    [
        (VALUES, SECONDS),
        (VALUES, INDEX),
        (VALUES, list(INDEX.to_pydatetime())),
        (VALUES, INDEX.tz_localize(None).to_numpy()),
        (VALUES, pd.Series(INDEX.tz_convert("Asia/Tokyo"))),
        (pd.Series(VALUES, INDEX), None),
    ],
)
def test_times_come_back_in_utc(values, timestamps):
    (alarm,) = henka.detect(values, timestamps=timestamps).alarms
    assert alarm.onset_time == datetime(2023, 11, 15, 3, 13, 20, 250_000, UTC)
    assert alarm.detected_time - alarm.onset_time == timedelta(minutes=alarm.detected_index - 300)
    assert alarm.summary.count("at 2023-11-15 03:13:20 UTC") == 1


@pytest.mark.parametrize(
    ("values", "timestamps", "message"),
    [
        ([1, np.inf], [20, 21], "values.1: must lie within"),
        ([1, -2e50], [20, 21], "values.1: must lie within"),
        (["1"], [20], "values: must be numbers"),
        ([1 + 2j], [20], "values: must be numbers"),
        ([[1], [2, 3]], [20, 21], "values: must be numbers"),
        ([[1, 2], [3, 4]], [20, 21], "the stream has one channel"),
        ([1, 2], [20], "timestamps: has 1 entries for 2 values"),
        ([1, 2], [21, 20], "timestamps.1: is earlier"),
        ([1], [9], "timestamps.0: is earlier"),
        ([1], [np.nan], "timestamps.0: must be a time"),
        ([1], [1.7e12], "not milliseconds"),
        ([1], [pd.NaT], "timestamps.0: must be a datetime"),
        ([1], ["yesterday"], "timestamps.0: must be a datetime"),
        ([1], None, "timestamps: are needed"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(values, timestamps, message):
    detector = henka.Detector()
    detector.update(1.0, 10)
    before = detector.to_bytes()
    with pytest.raises(ValueError, match=message):
        detector.update(values, timestamps)
    assert detector.to_bytes() == before


@pytest.mark.parametrize(
    "settings",
    [{"max_order": -1}, {"frontier_size": 1.5}, {"false_alarm_every": True}, {"typo": 1}],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=f"^{next(iter(settings))}: "):
        henka.Detector(**settings)


def test_damaged_bytes_are_refused():
    data = henka.Detector().to_bytes()
    for damaged in (b"", b"junk" * 9, data[:-9], data[:500] + b"\xff" + data[501:]):
        with pytest.raises(ValueError, match="saved"):
            henka.Detector.from_bytes(damaged)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_goes_its_own_way(duplicate):
    detector = henka.Detector(false_alarm_every=1e6)
    detector.update(VALUES[:200])
    events = duplicate(detector).update(VALUES[200:])
    assert detector.count == 200
    assert detector.update(VALUES[200:]) == events != []
