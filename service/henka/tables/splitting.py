"""Makes a table's series: one for each key's value, or each column, with its rows in order."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce

import numpy as np

from henka.schema.batch import MAX_CHANNELS, MAX_NAME_CHARS
from henka.schema.names import MAX_LABELS
from henka.schema.observations import make_rows
from henka.schema.settings import MAX_AUTO_TRACKED_CHANNELS
from henka.tables.choices import NO_KEY, Choices, TableError
from henka.tables.keys import find_keys, subdivided
from henka.tables.table import Column, Dataset, Integers, Series, Table, count_distinct, count_runs

COLUMN_LABEL = "metric"  # names a keyed series' column, so that an incident can say what moved
MAX_SERIES = 100_000
MIN_RESTARTED_ROWS = 20  # on average between steps back, if whole series follow each other
MOSTLY = 0.65  # of steps in time go one way, where a rebase has left some commits' dates behind
MAX_LISTED = 8


def split(table: Table, choices: Choices) -> Dataset:
    """Divide a table by its keys, and perhaps by its columns. Raise `TableError` if unclear."""
    keys = find_keys(table, choices)
    numbers = reduce(subdivided, keys, np.zeros(len(table), np.int64))
    groups = np.split(numbers.argsort(kind="stable"), np.bincount(numbers).cumsum()[:-1])
    labels = _label_columns(table, keys, numbers) if keys else []
    data = [each for each in table.data if each not in labels]
    if (unread := [repr(c.name) for c in table.others if c not in labels]) and not choices.columns:
        more = f" and {len(unread) - MAX_LISTED:,} more" if unread[MAX_LISTED:] else ""
        listed = f"column{'s' * (len(unread) > 1)} {', '.join(unread[:MAX_LISTED])}{more}"
        table.notes.append(f"Left out {listed}: no measurements.")
    each = _wants_each(table, data, choices)
    if len(groups) * (len(data) if each else 1) > MAX_SERIES:
        raise TableError(f"it would make over {MAX_SERIES:,} series")
    if not choices.by:
        for rows in groups:
            _check_is_one_series(table, rows, choices, [key.name for key in keys])
    parts = [[column] for column in data] if each else [data]
    series = list(_series(table, _in_order(table, groups), parts, keys, labels))
    axis = table.axis.name if table.axis else None
    return Dataset(series, axis, [key.name for key in keys], bool(keys) or each, table.notes)


def _label_columns(table: Table, keys: list[Column], groups: Integers) -> list[Column]:
    """List the keys, and the other columns that differ between series but not within any.

    Data does so only if it is another name for the series, since a constant channel may yet move.
    """
    count, firsts = groups.max() + 1, np.unique(groups, return_index=True)[1]
    aliases = [c for c in table.data if c.is_discrete and c.variety == count > 1 and c not in keys]
    aliases *= len(aliases) < len([each for each in table.data if each not in keys])
    others = [each for each in table.others if each not in keys and each.variety > 1] + aliases
    labels = keys + [c for c in others if np.array_equal(c.codes, c.codes[firsts][groups])]
    return labels[: max(MAX_LABELS - 1, len(keys))]


def _wants_each(table: Table, data: list[Column], choices: Choices) -> bool:
    """Decide whether each column is a series. Many benchmarks' results are no joint stream."""
    count, option = len(data), choices.option("each")
    most = MAX_AUTO_TRACKED_CHANNELS if table.are_runs else MAX_CHANNELS
    if choices.each is None and count > most:
        table.notes.append(f"Each of the {count:,} columns is read as a series of its own.")
        return True
    if choices.each:
        return True
    if count > MAX_CHANNELS:
        raise TableError(f"a stream has at most {MAX_CHANNELS} channels: pass {option}")
    if count > 1 and max(len(each.name) for each in data) > MAX_NAME_CHARS:
        raise TableError(f"a channel's name has over {MAX_NAME_CHARS} characters: pass {option}")
    if choices.each is None and count > MAX_AUTO_TRACKED_CHANNELS:
        joint = f"The {count} columns are read as channels of one stream"
        table.notes.append(f"{joint}. To follow each by itself, pass {option}.")
    return False


def _check_is_one_series(table: Table, rows: Integers, choices: Choices, keys: list[str]) -> None:
    """Refuse rows that go along the axis again and again, as several series would."""
    if (axis := table.times or table.row_names) is None:
        return
    codes, as_one = axis.codes[rows], choices.option("by", *(keys or [NO_KEY]))
    places, steps = count_distinct(codes), np.diff(codes)
    if axis is table.row_names and count_runs(codes) > 1.5 * places:
        raise TableError(
            f"the names in {axis.name!r} come again and again. Pass "
            f"{choices.option('by', *keys, axis.name)} if they tell series apart, or else {as_one}"
        )
    restarts = min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0))
    is_repeated = axis is table.times and places < 0.6 * count_runs(codes)
    if is_repeated and 0 < restarts < len(rows) / MIN_RESTARTED_ROWS:
        raise TableError(
            f"the times in {axis.name!r} start again, as if another series began, and no column "
            f"tells them apart. Add one, or pass {as_one} to sort them into one series"
        )


def _in_order(table: Table, groups: list[Integers]) -> list[Integers]:
    """Sort each group's rows by time, with a note if that moves any."""
    if table.times is None:
        return groups
    ordered, notes = [], set()
    for rows in groups:
        steps = np.diff(times := table.times.values[rows])
        if np.all(steps >= 0):
            ordered.append(rows)
        elif table.are_runs and np.mean(steps >= 0) > MOSTLY:
            notes.add(
                f"The runs keep their order, though some times in {table.times.name!r} go back."
            )
            ordered.append(rows)
        elif np.all(steps <= 0) or (table.are_runs and np.mean(steps < 0) > MOSTLY):
            notes.add("The newest row is first, so rows are read and counted from the bottom.")
            ordered.append(rows[::-1])
        else:
            notes.add(f"The rows were out of order, so they are sorted by {table.times.name!r}.")
            ordered.append(rows[times.argsort(kind="stable")])
    table.notes.extend(sorted(notes))
    return ordered


def _series(
    table: Table,
    groups: list[Integers],
    parts: list[list[Column]],
    keys: list[Column],
    label_columns: list[Column],
) -> Iterator[Series]:
    """Make a series of each group of rows and each part of the columns."""
    taken: Counter[str] = Counter()
    clock, names = table.times if table.axis is table.times else None, table.row_names
    for rows in groups:
        texts = {each: str(each.cells[rows[0]])[:MAX_NAME_CHARS] for each in label_columns}
        labels = {c.name[:MAX_NAME_CHARS] or "column": text for c, text in texts.items() if text}
        times = np.maximum.accumulate(clock.values[rows]).view("datetime64[us]") if clock else None
        row_names = [str(names.cells[i]) for i in rows.tolist()] if names else None
        for part in parts:
            columns, own = [each.name for each in part], labels
            words = [texts[key] or "(empty)" for key in keys]
            name = ".".join(words + columns * (len(part) == 1 and (len(parts) > 1 or not keys)))
            taken[name] += 1
            name += f" ({taken[name]})" * (taken[name] > 1)
            if keys and len(part) == 1:
                own = {COLUMN_LABEL: columns[0][:MAX_NAME_CHARS]} | labels
            values = make_rows(np.column_stack([each.values[rows] for each in part]), times)
            yield Series(name, columns, values, own, row_names, table.are_runs, rows)
