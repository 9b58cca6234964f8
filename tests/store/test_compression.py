"""Compression gives back every bit, and damage is noticed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from henka.detection.long_history import LongHistory
from henka.formats.compression import compressed, decompressed, pack_rows, read_rows
from henka.schema.observations import make_rows
from henka_kernels.season.points import Points

VALUES = st.floats(-1e50, 1e50) | st.just(np.nan) | st.integers(0, 999).map(lambda n: n / 100)
TABLES = arrays(float, st.tuples(st.integers(1, 300), st.integers(1, 3)), elements=VALUES)


@given(TABLES, st.sampled_from([None, 0, 0.001, 60]), st.integers(0, 300))
def test_rows_come_back_bit_for_bit_beside_plain_ones(values, step, cut):
    times = None if step is None else 1.7e9 + step * np.arange(len(values))
    rows, width = make_rows(values, times), values.shape[1]
    parts = pack_rows(rows[:cut].tobytes(), width), rows[cut:].tobytes()
    assert read_rows(width, parts).tobytes() == rows.tobytes()


def test_readings_of_two_decimals_at_a_steady_pace_take_under_two_bytes():
    values = np.random.default_rng(0).normal(50, 1, 256).round(2)
    assert len(pack_rows(make_rows(values, 1.7e9 + 60 * np.arange(256)).tobytes(), 1)) < 2 * 256


@given(st.binary(max_size=200) | st.binary(max_size=9).map(b"\x28\xb5\x2f\xfd".__add__))
def test_any_bytes_come_back(data):
    assert decompressed(compressed(data)) == data


def test_a_long_history_comes_back_with_its_empty_channels():
    means = Points(1.7e15 + 1.5e8 + 3e8 * np.arange(99), np.random.default_rng(0).normal(size=99))
    empty, found = LongHistory.from_bytes(LongHistory((Points.none(), means)).to_bytes(), 2).means
    assert (len(empty), found.at.tolist()) == (0, means.at.tolist())
    assert found.values.tolist() == means.values.tolist()


def test_rows_that_are_cut_short_or_of_another_width_are_refused():
    packed = pack_rows(make_rows(np.arange(99.0) ** 2).tobytes(), 1)
    for length in range(9, len(packed) - 1):
        with pytest.raises(ValueError, match=r"damaged|columns"):
            read_rows(1, [packed[:length]])
    with pytest.raises(ValueError, match="2 columns, not 3"):
        read_rows(2, [packed])
