"""The library's functions for whole series."""

# ruff: noqa: PLC0415

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from henka.detection.warm_up import compile_on_first_use
from henka.incidents.groups import GROUP_BY
from henka.offline.results import Fleet, Result
from henka.offline.runs import run_series
from henka.schema.batch import Batch
from henka.schema.errors import InvalidInputError
from henka.schema.observations import check_order
from henka.schema.settings import parse_settings
from henka.tables.row_names import is_column_of_runs
from henka.tables.table import Series


def detect(
    values: Any, timestamps: Any = None, channels: Sequence[str] | None = None, **settings: Any
) -> Result:
    """Find the alarms that a live stream of this series would raise, each as last revised.

    The arguments are those of `Detector.update` and of `Detector`. A pandas index of texts names
    the rows. If they are commits or the like, the whole series is then judged again with hindsight.
    """
    parsed, index, row_names = parse_settings(settings), None, None
    if hasattr(values, "iloc"):
        from henka.offline import frames

        index, row_names = values.index, frames.names_in(values.index)
        if channels is None:
            frames.refuse_many_series(values, timestamps)
    batch = Batch.of(values, timestamps, channels)
    columns = list(batch.channels() if len(batch.rows) else ())
    name = getattr(values, "name", None)
    check_order(rows := batch.rows)
    are_runs = bool(row_names and is_column_of_runs(str(getattr(index, "name", "")), row_names))
    series = Series(
        "", columns or ["" if name is None else str(name)], rows, {}, row_names, are_runs
    )
    compile_on_first_use()
    return Result.of(series, run_series(series, parsed, with_last_rows=are_runs), index)


def detect_each(
    frame: Any,
    timestamps: Any = None,
    labels: Mapping[Any, Mapping[str, str]] | None = None,
    *,
    by: Any = None,
    axis: Any = None,
    group_by: Sequence[str] = GROUP_BY,
    **settings: Any,
) -> Fleet:
    """Find the alarms of each column as a stream of its own, and the incidents that they make.

    `frame` is a DataFrame, a mapping from name to values, or rows by columns. A long DataFrame
    gives each column a stream for each value of the columns `by`, which are inferred where plain.
    `axis` names its column of times or commits. `labels` gives each column's labels, and `group_by`
    the names of those that keep incidents apart.
    """
    parsed, index = parse_settings(settings), None
    if (hasattr(frame, "columns") and hasattr(frame, "iloc")) or by is not None or axis is not None:
        from henka.offline import frames

        dataset = frames.dataset_of(frame, timestamps, by, axis)
        series, index = dataset.series, frame.index if hasattr(frame, "iloc") else None
        for note in dataset.notes:
            warnings.warn(note, stacklevel=2)
    else:
        series = [_series_of(name, values, timestamps) for name, values in _columns_of(frame)]
    named = {str(column): own for column, own in (labels or {}).items()}
    for column in named.keys() - {each.columns[0] for each in series}:
        raise InvalidInputError("labels", f"there is no column {column!r}")
    jobs = [(_labelled(each, named.get(each.columns[0], {})), parsed) for each in series]
    return Fleet.of(jobs, group_by, index=index)


def _columns_of(frame: Any) -> list[tuple[str, Any]]:
    if not hasattr(frame, "items") or getattr(frame, "ndim", 2) != 2:
        if (table := np.asarray(frame)).ndim != 2:
            raise InvalidInputError("frame", "must be a table, with a column for each stream")
        frame = dict(enumerate(table.T))
    pairs = [(str(name), values) for name, values in frame.items()]
    for name, count in Counter(name for name, _ in pairs).most_common(1):
        if count > 1:
            raise InvalidInputError("frame", f"has {count} columns called {name!r}")
    return pairs


def _series_of(name: str, values: Any, timestamps: Any) -> Series:
    try:
        batch = Batch.of(values, timestamps)
        columns = list(batch.channels()) or [name]
        check_order(batch.rows)
        return Series(name, columns, batch.rows)
    except InvalidInputError as error:
        raise InvalidInputError(f"{name}: {error.field}", error.reason) from None


def _labelled(series: Series, labels: Mapping[str, str]) -> Series:
    given = {str(name): str(value) for name, value in labels.items()}
    return replace(series, labels=series.labels | given) if given else series
