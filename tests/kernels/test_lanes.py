"""Checks compiled arithmetic on whole rows against the same code run by NumPy."""

from typing import Annotated

import numpy as np
import pytest
from numba.core.errors import TypingError

from henka_kernels.runtime import records
from henka_kernels.runtime.lanes import load
from henka_kernels.runtime.records import Floats, Record
from tests.kernels.helpers import compiled


class Table(Record):
    rows: Annotated[Floats, 3, "width"]
    line: Annotated[Floats, "width"]
    short: Annotated[Floats, 2]


def mix(table, number):
    first, line = load(table.rows, 0), load(table.line)
    table.rows[0] = np.sqrt(first) / line - number
    table.rows[2] = 2 / first + np.maximum(load(table.rows, 1), 1.5) * line
    table.line[:] = np.minimum(number - first, line)


def store_in_a_shorter_array(table):
    table.short[:] = load(table.line)


@pytest.mark.parametrize("width", [5, 16, 64])
def test_compiled_rows_equal_numpys(width):
    fast, random = records.zeroed(Table, width=width), np.random.default_rng(width)
    fast.rows[:], fast.line[:] = random.uniform(1, 2, (3, width)), random.uniform(1, 2, width)
    plain = records.copy(fast)
    compiled(mix)(fast, 3.0)
    mix(plain, 3.0)
    np.testing.assert_allclose(fast.rows, plain.rows)
    np.testing.assert_allclose(fast.line, plain.line)


def test_a_row_cannot_be_stored_where_it_does_not_fit():
    with pytest.raises(TypingError):
        compiled(store_in_a_shorter_array)(records.zeroed(Table, width=16))
