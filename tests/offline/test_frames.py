"""DataFrames go in as they are, and results come out as tables and drawings."""

import io
import pickle
import threading

import matplotlib.image
import numpy as np
import pandas as pd
import pytest

import henka
from henka.offline import parallel
from tests.series import steps

INDEXES = {
    "zoned times": pd.date_range("2026-01-01", periods=600, freq="D", tz="Asia/Tokyo", name="day"),
    "periods": pd.period_range("1970-01", periods=600, freq="M"),
    "numbers": pd.Index(np.arange(600) * 7 + 1000, name="trial"),
    "texts": pd.Index([f"lot {i}" for i in range(600)]),
}


def hosts(names=("web-1", "web-2")):
    times = pd.date_range("2026-01-01", periods=600, freq="5min")
    parts = [
        pd.DataFrame({"when": times, "zq": name, "cpu": steps(*levels, length=600 // len(levels))})
        for name, levels in zip(names, [(100, 110), (20,)], strict=True)
    ]
    return pd.concat(parts).sort_values("when", kind="stable").reset_index(drop=True)


@pytest.mark.parametrize("name", INDEXES)
def test_a_table_of_alarms_keeps_the_callers_index(name):
    series = pd.Series(steps(100, 110), index := INDEXES[name], name="cpu")
    for result in henka.detect(series), henka.detect_each(series.to_frame()):
        table = result.to_frame()
        pd.testing.assert_index_equal(table.index, index[[300]])
        assert (table.onset.iloc[0], table.detected.iloc[0]) == (
            index[300],
            index[table.detected_index.iloc[0]],
        )
        assert table.after_level.iloc[0] == pytest.approx(110, abs=0.5)
    empty = henka.detect(series[:200]).to_frame()
    assert (len(empty), list(empty), empty.index.dtype) == (0, list(table), index.dtype)


@pytest.mark.parametrize("names", [("web-1", "web-2"), (1, 2)])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda frame: frame,
        lambda frame: frame.set_index("when"),
        lambda frame: frame.set_index(["zq", "when"]),
        lambda frame: frame.astype({"when": str, "zq": "category"}),
        lambda frame: frame.assign(timestamp=frame.pop("when").astype("int64")),
    ],
)
@pytest.mark.filterwarnings("ignore:Column .zq. tells series apart")
def test_a_long_frame_has_a_stream_for_each_key(names, arrange):
    frame = arrange(hosts(names))
    fleet = henka.detect_each(frame)
    assert list(fleet.results) == list(map(str, names))
    (alarm,) = fleet.alarms
    assert (alarm.labels["zq"], str(alarm.onset_time)) == (
        str(names[0]),
        "2026-01-02 01:00:00+00:00",
    )
    assert list(fleet.to_frame().index) == [frame.index[600]]
    assert henka.detect_each(frame, by="zq") == fleet
    with pytest.raises(ValueError, match=r"'zq' tells several .* detect_each\(frame, by='zq'\)"):
        henka.detect(frame)


@pytest.mark.filterwarnings("ignore:Column")
def test_an_index_is_never_data_and_its_inner_steps_are_no_key():
    frame = pd.DataFrame({"a": steps(100, 110)})
    assert list(henka.detect_each(frame, 1.7e9 + 60 * np.arange(600)).results) == ["a"]
    frame.index = pd.MultiIndex.from_product([[1, 2], range(300)], names=["seed", "step"])
    assert list(henka.detect_each(frame).results) == ["1", "2"]
    frame.index = pd.MultiIndex.from_product(
        [range(1970, 2020), range(12)], names=["year", "month"]
    )
    assert len(henka.detect(frame.a).alarms) == 1


def test_a_column_of_text_is_named_when_it_is_refused():
    with pytest.raises(ValueError, match="column 'note' is not"):
        henka.Detector().update(pd.DataFrame({"a": [1.0, 2.0], "note": ["x", "y"]}))


def test_unordered_rows_are_sorted_with_a_warning():
    frame = hosts().sample(frac=1, random_state=0)
    with pytest.warns(UserWarning, match="sorted by 'when'"):
        assert list(henka.detect_each(frame, by="zq").to_frame().index) == [600]


def test_results_draw_themselves_and_keep_names_as_text():
    name = "<script>$^$ 日本"
    frame = pd.DataFrame({name: steps(100, 110), "flat": steps(5, length=600)})
    fleet = henka.detect_each(frame)
    assert [each.get_title("left").split("\n")[0] for each in fleet.plot().axes] == [name]
    assert "<script>" not in (page := fleet._repr_html_())
    assert "&lt;script&gt;" in page
    for result in fleet, fleet.results[name], henka.detect(frame), henka.detect_each(frame[:99]):
        assert matplotlib.image.imread(io.BytesIO(result._repr_png_())).std() > 0.01
    assert matplotlib.image.imread(io.BytesIO(fleet.plot()._repr_png_())).std() > 0.01
    assert pickle.loads(pickle.dumps(fleet)) == fleet
    assert henka.Fleet.model_validate_json(fleet.model_dump_json()) == fleet
    assert "0 alarms" in henka.detect([])._repr_html_()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_shared_work_gives_the_same_result(monkeypatch, threads):
    columns = {f"c{i}": steps(100, 100 + 3 * i, length=3000) for i in range(5)}
    alone = henka.detect_each(columns)
    monkeypatch.setattr(parallel, "MIN_SHARED_COST", 0)
    monkeypatch.setattr(threading, "active_count", lambda: threads)
    assert henka.detect_each(columns) == alone
    assert sum(each.onset_index == 3000 for each in alone.alarms) == 4
