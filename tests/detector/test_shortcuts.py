"""Quick paths beside the plain ones."""

from datetime import UTC

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from henka.detection.counters import Counters
from henka.schema.observations import make_rows

TIMES = (
    st.none() | st.floats(0, 2e11) | st.integers(0, 10**11) | st.datetimes(timezones=st.just(UTC))
)


@given(st.floats(-1e50, 1e50) | st.just(np.nan), TIMES)
def test_a_lone_value_gives_the_row_that_a_list_does(value, time):
    listed = make_rows([value], None if time is None else [time])
    assert make_rows(value, time).tobytes() == listed.tobytes()


@given(st.lists(st.tuples(st.integers(0, 3), st.none() | st.integers(0, 50)), min_size=2))
def test_compiled_rates_equal_plain_ones(samples):
    times, expected, last = np.cumsum([wait for wait, _ in samples]), [], None
    for time, (_, total) in zip(times, samples, strict=True):
        forward = last and total is not None and time > last[0] and total >= last[1]
        expected.append((total - last[1]) / (time - last[0]) if forward else np.nan)
        last = last if total is None else (time, total)
    rows = make_rows([total for _, total in samples], times)
    first, counters = Counters.new(1).rates(rows[:1], 0)
    rates = np.concatenate([first, counters.rates(rows[1:], 1)[0]])["value"]
    np.testing.assert_allclose(rates, expected, rtol=1e-7)
