"""Reads a DataFrame as a table of series."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from henka.files.dates import read_dates
from henka.files.reading import Cells, Hints
from henka.files.times import as_times, holds_dates
from henka.schema.errors import InvalidInputError
from henka.schema.observations import make_rows
from henka.tables import names
from henka.tables.choices import Choices, TableError
from henka.tables.keys import find_keys
from henka.tables.roles import assign_roles
from henka.tables.splitting import split
from henka.tables.table import Column, Dataset, Series, Table

_UNNAMED = "index"
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


@dataclass(frozen=True)
class Keywords(Choices):
    """The choices of a caller in Python."""

    ABOUT_DATA = ""

    def option(self, name: str, *values: str) -> str:
        return f"{name}={values[0] if len(values) == 1 else list(values)!r}" if values else name


def dataset_of(frame: Any, timestamps: Any, by: Any, axis: Any) -> Dataset:
    """Make a series of each column, for each value of the keys."""
    if (frame := pd.DataFrame(frame)).empty:
        series = [Series(str(name), [str(name)], make_rows([])) for name in frame]
        return Dataset(series, None, [], True, [])
    keys = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    choices = Keywords(by=list(map(str, keys)), each=True, axis=None if axis is None else str(axis))
    return split(_table_of(frame, timestamps, choices), choices)


def refuse_many_series(values: Any, timestamps: Any) -> None:
    """Raise if a pandas object that is given as one stream plainly has a key."""
    keys: list[str] = []
    if values.size and (values.size > len(values) or values.index.nlevels > 1):
        with suppress(ValueError):  # the checks of a stream's values name any other fault
            table = _table_of(pd.DataFrame(values), timestamps, Keywords())
            keys = [each.name for each in find_keys(table, Keywords()) if each.name != _UNNAMED]
    if keys:
        call = f"detect_each(frame, {Keywords().option('by', *keys)})"
        reason = f"Call {call}, or pass its to_numpy() if they are one"
        raise InvalidInputError("values", f"{keys[0]!r} tells several series apart. {reason}")


def names_in(index: Any) -> list[str] | None:
    """Return an index's texts, if it has a different one for each row."""
    return list(index) if index.inferred_type == "string" and index.is_unique else None


def _table_of(frame: Any, timestamps: Any, choices: Choices) -> Table:
    """Assign the parts of a frame's columns, and of its index, which is never data."""
    index = [_level(frame.index, i) for i in range(frame.index.nlevels)]
    if timestamps is not None:
        micros = _micros(timestamps, len(frame))
        index = [each for each in index if each.kind != "times"]
        index.append(Column("timestamps", micros, "times", micros))
    if choices.axis is None and (times := [each for each in index if each.kind == "times"]):
        choices = replace(choices, axis=times[0].name)
    has_times = any(each.kind == "times" for each in index)
    columns = [_column(str(name), values, has_times) for name, values in frame.items()]
    return assign_roles(index + columns, choices, [])


def _level(index: Any, level: int) -> Column:
    values = index.get_level_values(level)
    column = _column(_UNNAMED if values.name is None else str(values.name), values, False)
    if (
        column.kind == "numbers"
        and index.nlevels == 1
        and not names.NUMBERED_KEY.fullmatch(column.name)
    ):
        return Column(
            "", range(len(index)), "numbers", np.arange(float(len(index))), may_be_data=False
        )
    return replace(column, may_be_data=False)


def _column(name: str, values: Any, has_times: bool) -> Column:
    """Type a column. Unless the rows have times, texts and numbers may be times, as in a file."""
    inferred, kind = pd.api.types.infer_dtype(values), "times"
    try:
        if inferred in ("datetime64", "datetime", "date", "period"):
            times = pd.PeriodIndex(values).start_time if inferred == "period" else pd.Index(values)
            return Column(
                name, values.array, kind, _micros(pd.to_datetime(times, utc=True), len(times))
            )
        are_numbers = values.dtype.kind in "biuf" or inferred in _NUMBERS
        if are_numbers:
            kind = "numbers"
            numbers = make_rows(values.to_numpy(float, na_value=np.nan))["value"]
            if has_times or not names.TIME.fullmatch(name):
                return Column(name, values.array, kind, numbers)
        texts = Cells(name, values.astype("string").fillna("").tolist(), range(len(values)), "row")
        if are_numbers and (micros := as_times(texts, numbers, False, Hints())) is not None:
            return Column(name, texts.cells, "times", micros)
        if are_numbers:
            return Column(name, values.array, kind, numbers)
        if holds_dates(texts, False, Hints()):
            return Column(name, texts.cells, kind, read_dates(texts, Hints()))
        return Column(name, texts.cells)
    except InvalidInputError as error:
        return Column(name, values.array, kind, error=TableError(f"{name}: {error}"))
    except TableError:
        error_text = f"column {name!r} has unclear times. Convert them with pandas.to_datetime"
        return Column(name, values.array, "times", error=TableError(error_text))


def _micros(times: Any, count: int) -> Any:
    return make_rows(np.zeros(count), times)["time"]
