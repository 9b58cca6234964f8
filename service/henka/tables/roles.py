"""Gives each column its part: times, names of rows, row numbers, data, or none of these."""

from collections import Counter

import numpy as np

from henka.tables import names
from henka.tables.choices import NO_KEY, Choices, TableError
from henka.tables.row_names import holds_hashes, is_column_of_runs
from henka.tables.table import Column, Floats, Table, count_runs, is_sorted

MIN_PLACES = 12  # on an axis whose places recur. With fewer, it is more likely a key.
MAX_TIMES_PER_NAME = 10  # in a series. With more, the times say better when something began.
MOST = 0.9
MAX_LISTED = 40


def assign_roles(columns: list[Column], choices: Choices, notes: list[str]) -> Table:
    """Find the axis and the data. Raise `TableError` if a column that is needed is faulty."""
    _check_chosen(columns, choices)
    free = [c for c in columns if c.name not in (*choices.columns, *choices.by) and columns[1:]]
    chosen = next((each for each in free if each.name == choices.axis), None)
    times = chosen if chosen and chosen.kind == "times" else _best_times(free)
    counters = [each for each in free if _numbers_rows(each, each is columns[0])]
    recurring = next((each for each in counters if each.variety < len(each.cells)), None)
    rest = [
        each
        for each in free
        if each.kind != "times" and (each not in counters or names.ROW_NAMES.fullmatch(each.name))
    ]
    row_names = chosen if chosen and chosen is not times else _row_names(rest, times or recurring)
    axis = chosen or (None if choices.untimed else times) or row_names or times or recurring
    axis = axis or next(iter(counters), None)
    if times and times.error and axis is times and not choices.untimed:
        raise times.error
    rest = [each for each in columns if each not in (times, row_names, *counters)]
    data = [each for each in rest if _is_data(each, columns, times, choices)]
    if not data:
        arrays = [each.name for each in rest if "[…]" in map(str, each.cells[:1])]
        inside = f"; the arrays in {arrays[0]!r} are not read" if arrays else ""
        beside = f" beside {axis.name!r}" if axis else ""
        raise TableError(f"there are no values: no column{beside} holds numbers{inside}")
    _check_data(data)
    notes += [note for each in (*data, times) if each for note in each.notes]
    notes += _remarks(times, row_names or axis, rest, choices)
    are_runs = row_names is not None and is_column_of_runs(row_names.name, row_names.cells)
    are_runs |= chosen is not None and chosen.kind == "words"
    return Table(
        data,
        others=[each for each in rest if each not in data and each.kind != "times"],
        times=None if choices.untimed or not times or times.error else times,
        row_names=row_names,
        are_runs=are_runs,
        axis=axis,
        places=_places(
            row_names if are_runs and not recurring else times or recurring or row_names
        ),
        notes=notes,
    )


def _check_chosen(columns: list[Column], choices: Choices) -> None:
    present = [each.name for each in columns]
    chosen = [*choices.columns, *choices.by, *filter(None, [choices.axis])]
    for name, count in Counter(chosen).items():
        if name not in present and not (name == NO_KEY and name in choices.by):
            listed = ", ".join(map(repr, present[:MAX_LISTED])) + ", …" * bool(present[MAX_LISTED:])
            raise TableError(f"there is no column {name!r}; there are {listed}")
        if count > max(choices.columns.count(name), choices.by.count(name), 1):
            raise TableError(f"column {name!r} is chosen for two different parts")


def _best_times(columns: list[Column]) -> Column | None:
    """Choose the first column of times that is among the most varied and, if any is, in order."""
    times = [c for c in columns if c.kind == "times" and (c.variety > 1 or len(c.cells) < 3)]
    varied = [c for c in times if c.variety >= MOST * max(each.variety for each in times)]
    return min(varied, key=lambda c: bool(c.error) or not is_sorted(c.values), default=None)


def _numbers_rows(column: Column, is_first: bool) -> bool:
    """Tell whether a column counts rows or elapsed time.

    A first column does if its name says so, or if it rises in equal whole steps, as no counter of
    events does. Any other needs both, and may start again for each series.
    """
    if column.kind != "numbers" or column.error or np.isnan(column.values).any():
        return False
    if is_first and (not column.name or names.TIME.fullmatch(column.name)):
        return True
    is_named = names.AXIS.fullmatch(column.name) is not None
    if not (is_first or is_named):
        return False
    is_regular = column.is_discrete and len(set(np.diff(np.unique(column.values)))) <= 1
    if not is_named or column.name.lower() == "id":
        return is_first and (is_regular or is_named) and bool(np.all(np.diff(column.values) > 0))
    may_recur = is_regular and column.variety >= MIN_PLACES and names.INDEX.fullmatch(column.name)
    return is_sorted(column.values, 0.8 if may_recur else 1.0) and bool(is_first or may_recur)


def _row_names(columns: list[Column], other_axis: Column | None) -> Column | None:
    """Choose the column that names the rows: by its name or, without another axis, by its cells.

    Of several, hashes come first, and then the most varied.
    """
    merits = {}
    for column in columns:
        is_called_so = names.ROW_NAMES.fullmatch(column.name) is not None
        if not is_called_so and (other_axis or column.kind != "words"):
            continue
        are_hashes = holds_hashes(column.cells)
        if column.kind == "numbers" and not column.error:
            fits = np.mean(np.diff(column.values, prepend=0) < 0) <= 1 / MIN_PLACES
        elif is_called_so or (are_hashes and not names.WORDED_KEY.fullmatch(column.name)):
            fits = True
        else:  # a first column that has another text in each row, other than a time of day
            fits = column is columns[0] and column.variety > MOST * len(column.cells)
            fits &= ":" not in str(column.cells[0])
        if fits and other_axis and _lasts_long(column, other_axis, columns):
            continue
        if fits and _follows(column, other_axis, is_sure=is_called_so and are_hashes):
            merits[column] = are_hashes, column.variety
    return max(merits, key=merits.__getitem__, default=None)


def _lasts_long(column: Column, other_axis: Column, columns: list[Column]) -> bool:
    """Tell whether each name lasts for many times, as a service's version does.

    Each of a commit's benchmarks may have a time of its own, so a likely key is allowed for.
    """
    varieties = [c.variety for c in columns if c.kind == "words" and c is not column]
    series = max((count for count in varieties if count <= len(column.cells) / 2), default=1)
    times = min(other_axis.variety, len(column.cells) / series)
    return times > MAX_TIMES_PER_NAME * column.variety


def _follows(column: Column, other_axis: Column | None, is_sure: bool) -> bool:
    """Tell whether names come one after another along the rows, unlike those of a key."""
    is_varied = column.variety >= MIN_PLACES or (is_sure and column.variety > 1)
    if other_axis is None:
        return is_varied or 1 < column.variety == count_runs(column.codes)
    runs = count_runs(column.codes[other_axis.codes.argsort(kind="stable")])
    is_varied |= column.variety == other_axis.variety > 2
    return is_varied and runs <= max(1.5 * column.variety, len(column.cells) / 4)


def _is_data(column: Column, columns: list[Column], times: Column | None, choices: Choices) -> bool:
    """Tell whether a column is data. A whole constant before the times only numbers the series."""
    if (
        choices.columns
        or column.name in choices.by
        or column.kind != "numbers"
        or not column.may_be_data
    ):
        return column.name in choices.columns
    is_early = times is not None and times in columns[columns.index(column) : -1]
    return not (is_early and len(column.cells) > 2 and column.variety == 1 and column.is_discrete)


def _check_data(data: list[Column]) -> None:
    for name, count in Counter(each.name for each in data).most_common(1):
        if count > 1:
            raise TableError(f"two columns have the same name, {name!r}; give each its own")
    for column in data:
        if column.error or column.kind != "numbers":
            raise column.error or TableError(f"column {column.name!r} holds {column.kind}")
    if all(np.isnan(each.values).all() for each in data):
        raise TableError(f"there are no values in {data[0].name!r}")


def _remarks(
    times: Column | None, axis: Column | None, rest: list[Column], choices: Choices
) -> list[str]:
    """Say whatever may surprise about the axis."""
    notes = []
    if (spare := [repr(each.name) for each in rest if each.kind == "times"]) and not choices.axis:
        choice = f"; choose the axis with {choices.option('axis')}"
        notes.append(f"Left out the times in {', '.join(spare[:MAX_LISTED])}{choice}.")
    if axis and axis.name and axis.kind != "words" and not choices.axis:
        is_expected = axis is times and (
            names.TIME.fullmatch(axis.name) or not str(axis.cells[0]).isdecimal()
        )
        how = "and read as times" if axis is times else "so rows go by index"
        if not is_expected:
            notes.append(f"Column {axis.name!r} is taken for the axis, {how}.{choices.ABOUT_DATA}")
    if choices.untimed and times and not times.error and not is_sorted(times.values):
        notes.append(f"The rows are not in the order of {times.name!r}, which is ignored.")
    return notes


def _places(column: Column | None) -> Floats | None:
    if column is None:
        return None
    return np.asarray(column.codes if column.values is None else column.values, float)
