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
        reason = f"Call {call}, or pass its values and times as arrays if they are one"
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
    is_key = index.nlevels > 1 or names.NUMBERED_KEY.fullmatch(column.name)
    if column.kind == "numbers" and not is_key:  # it only numbers the rows
        column = Column("", range(len(index)), "numbers", np.arange(float(len(index))))
    return replace(column, may_be_data=False)


def _column(name: str, values: Any, has_times: bool) -> Column:
    """Type a column. Texts may be times, as in a file, and so may numbers if the rows have none."""
    inferred = pd.api.types.infer_dtype(values)
    are_numbers = values.dtype.kind in "biuf" or inferred in _NUMBERS
    try:
        if inferred in ("datetime64", "datetime", "date", "period"):
            times = pd.PeriodIndex(values).start_time if inferred == "period" else pd.Index(values)
            micros = _micros(pd.to_datetime(times, utc=True), len(times))
            return Column(name, values.array, "times", micros)
        if are_numbers:
            numbers = make_rows(values.to_numpy(float, na_value=np.nan))["value"]
            may_be_times = not has_times and names.TIME.fullmatch(name)
            micros = (
                as_times(_cells(name, values), numbers, False, Hints()) if may_be_times else None
            )
            if micros is None:
                return Column(name, values.array, "numbers", numbers)
            return Column(name, values.array, "times", micros)
        if holds_dates(texts := _cells(name, values), False, Hints()):
            return Column(name, texts.cells, "times", read_dates(texts, Hints()))
        return Column(name, texts.cells)
    except InvalidInputError as error:
        kind = "numbers" if are_numbers else "times"
        return Column(name, values.array, kind, error=TableError(f"{name}: {error}"))
    except TableError:
        reason = f"column {name!r} has unclear times. Convert them with pandas.to_datetime"
        return Column(name, values.array, "times", error=TableError(reason))


def _cells(name: str, values: Any) -> Cells:
    return Cells(name, values.astype("string").fillna("").tolist(), range(len(values)), "row")


def _micros(times: Any, count: int) -> Any:
    return make_rows(np.zeros(count), times)["time"]
