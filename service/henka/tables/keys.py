"""Finds a long table's keys: the columns that say which series each row belongs to.

A column is judged by how it would divide the rows, once they are in order along the axis. Its name
counts too, but is not needed. A column of numbers needs more evidence than one of words, since it
may be data.
"""

from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from henka.tables import names
from henka.tables.choices import NO_KEY, Choices, TableError
from henka.tables.table import Column, Floats, Integers, Table, count_distinct, count_runs

MAX_CANDIDATES = 64
MAX_COMPARED_COLUMNS = 16  # of data. In a wider table, numbers that take turns are data too.
MIN_SWITCH_SHARE = 0.1  # of neighbouring rows that have different keys, if series are interleaved
STEADY_SHARE, STEADY_TOLERANCE = 0.7, 0.25  # of gaps, that lie this close to the gap before
STRONG_RATIO = 0.5
MIN_BALANCE = 1 / 3  # the rarest key's rows, as a share of the commonest's
_HOUR, _DAY = 3600 * 10**6, 86_400 * 10**6


def find_keys(table: Table, choices: Choices) -> list[Column]:
    """Find the keys, unless they are chosen, and note any other column that may be one.

    Raise `TableError` if a column is unclear, and nothing was chosen.
    """
    keys = [
        each for name in dict.fromkeys(choices.by) for each in table.others if each.name == name
    ]
    if choices.by and not keys:
        return []
    columns, groups = (
        _candidates(table, choices),
        reduce(subdivided, keys, np.zeros(len(table), int)),
    )
    while True:
        divisions = [Division(table, each, groups) for each in columns if each not in keys]
        divisions = [each for each in divisions if each.is_possible]
        plain = [each for each in divisions if each.is_plain]
        if choices.by or not plain:
            break
        found = min(plain, key=lambda each: not each.fills_a_grid)
        keys.append(found.column)
        groups = found.series_of_rows
        if not found.is_called_so:
            advice = f"If not, pass {choices.option('by', NO_KEY)}"
            table.notes.append(f"Column {found.column.name!r} tells series apart. {advice}.")
    known = [each.name for each in keys]
    for each in divisions:
        name, count = each.column.name, each.column.variety
        option = choices.option("by", *known, name)
        if not choices.by and each.is_unclear:
            raise TableError(
                f"column {name!r} may tell {count:,} series apart, since the values differ by it. "
                f"Pass {option} if so, or else {choices.option('by', *(known or [NO_KEY]))}"
            )
        if each in plain or (each.is_unclear if choices.by else each.is_doubtful):
            table.notes.append(f"If column {name!r} tells {count:,} series apart, pass {option}.")
    return keys


def _candidates(table: Table, choices: Choices) -> list[Column]:
    """List the columns that repeat their values, the likeliest keys first."""
    columns = table.others + table.data * (len(table.data) > 1 and not choices.columns)
    columns.sort(key=lambda c: (not names.WORDED_KEY.fullmatch(c.name), c.kind != "words"))
    are_repeated = table.places is not None and count_distinct(table.places) < len(table)
    return [
        each
        for each in columns[:MAX_CANDIDATES]
        if (each.is_discrete or are_repeated) and 1 < each.variety <= len(table) / 2
    ]


class Division:
    """What one more key would make of a table's rows, which earlier keys have put into `groups`."""

    def __init__(self, table: Table, column: Column, groups: Integers) -> None:
        self.column, self._table, self._groups = column, table, groups
        self._codes, self._are_words = column.codes, column.kind == "words"
        self._places = np.arange(float(len(table))) if table.places is None else table.places
        self._group_count = int(groups.max()) + 1
        self.series_of_rows = subdivided(groups, column)
        self._sizes = np.bincount(self.series_of_rows)
        self._is_finer_time = names.CALENDAR.fullmatch(column.name) is not None

    @property
    def is_possible(self) -> bool:
        """Whether it makes more series, of several rows each. One odd cell makes no key."""
        lasting = np.count_nonzero(self._sizes > 1)
        return bool(lasting > self._group_count and len(self._sizes) <= len(self._table) // 2)

    @property
    def is_called_so(self) -> bool:
        pattern = names.WORDED_KEY if self._are_words else names.NUMBERED_KEY
        return pattern.fullmatch(self.column.name) is not None

    @property
    def is_plain(self) -> bool:
        """Whether it is a key. A host that only changes between commits is a job's runner."""
        if self._is_finer_time:
            return False
        is_runner = self._table.are_runs and len(self._rows_of_cells) == self._moment_count
        if self.fills_a_grid or (self.is_called_so and not is_runner):
            return True
        if not self._is_interleaved:
            return False
        has_own_times = self._are_words and not self._is_evenly_spaced
        if self._takes_turns:
            return has_own_times or min(self._roughness_ratios) < 1 - 5 / np.sqrt(
                len(self._table) + 100
            )
        return has_own_times and self._is_balanced and min(self._roughness_ratios) < STRONG_RATIO

    @property
    def is_unclear(self) -> bool:
        """Whether the rows differ by it, though it may be a state of one series, or data."""
        if self._is_finer_time or not (
            self._is_interleaved and (self._are_words or self._is_balanced)
        ):
            return False
        if self._table.places is None or not self._is_evenly_spaced:
            return min(self._roughness_ratios) < STRONG_RATIO
        # Such rows are most likely one series, unless all their data differ by more than a flag.
        is_flag = not self._are_words and set(map(str, self.column.cells[:99])) <= {"0", "1"}
        return self._is_balanced and not is_flag and max(self._roughness_ratios) < STRONG_RATIO

    @property
    def is_doubtful(self) -> bool:
        """Whether it may be a key all the same, as of series that look alike."""
        if self._is_finer_time:
            return self.fills_a_grid
        if self._are_words:
            return not self._follows_the_calendar
        sizes = self._sizes
        if self._is_interleaved:
            differs = sizes.min() >= sizes.sum() / 20 and min(self._roughness_ratios) < STRONG_RATIO
            return differs or self._takes_turns
        are_blocks = self._table.places is None and count_runs(self._codes) == len(sizes)
        return bool(are_blocks and sizes.min() == sizes.max() >= len(sizes))

    @cached_property
    def _neighbours(self) -> tuple[Integers, Integers]:
        """Each row and the next one along the axis, as things stand."""
        return _successive(self._groups, self._places)

    @cached_property
    def _successors(self) -> tuple[Integers, Integers]:
        """Each row and the next one of the same series, if this is a key."""
        return _successive(self.series_of_rows, self._places)

    @cached_property
    def _moments(self) -> Integers:
        return np.unique(self._places, return_inverse=True)[1]

    @cached_property
    def _moment_count(self) -> int:
        """How many places along the axis the groups have, in all."""
        return count_distinct(self._groups * len(self._table) + self._moments)

    @cached_property
    def _rows_of_cells(self) -> Integers:
        """The number of rows that each series has at each of its places."""
        cells = self.series_of_rows * len(self._table) + self._moments
        return np.unique(cells, return_counts=True)[1]

    @cached_property
    def fills_a_grid(self) -> bool:
        """Whether rows share their times, and each series has the same number at most of them."""
        if (slots := self._moment_count) == len(self._table):
            return False
        rows = self._rows_of_cells
        parted, odd = len(rows) - slots, len(rows) - np.bincount(rows).max()
        density = len(rows) / (slots * len(self._sizes) / self._group_count)
        is_dense = density >= (0.25 if self._are_words else 0.5)
        return bool(is_dense and parted >= max(2, slots / 20, 10 * odd))

    @cached_property
    def _is_interleaved(self) -> bool:
        is_wide = len(self._table.data) > MAX_COMPARED_COLUMNS
        if not self._are_words and (is_wide or not self.column.is_discrete):
            return False
        earlier, later = self._neighbours
        switches = np.count_nonzero(self._codes[earlier] != self._codes[later])
        is_frequent = switches >= max(MIN_SWITCH_SHARE * len(earlier), 2 * len(self._sizes))
        return bool(is_frequent) and not self._follows_the_calendar

    @property
    def _is_balanced(self) -> bool:
        return bool(self._sizes.min() >= MIN_BALANCE * self._sizes.max())

    @cached_property
    def _follows_the_calendar(self) -> bool:
        """Whether the weekday, the month or the hour determines it."""
        if self._table.times is None:
            return False
        micros, count = self._table.times.values, self.column.variety
        months = micros.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)
        parts = [micros // _DAY % 7, months % 12] + [micros // _HOUR % 24] * (count > 2)
        return any(
            count_distinct(part * count + self._codes) == count_distinct(part) for part in parts
        )

    @cached_property
    def _takes_turns(self) -> bool:
        """Whether each series comes at a steady rhythm, in time or in rows, between the others."""
        (earlier, later), series = self._successors, self.series_of_rows
        ranks = np.lexsort((self._places, self._groups)).argsort()
        counts = np.maximum(self._sizes - 2, 1)
        in_runs = np.bincount(series[later], ranks[later] - ranks[earlier] == 1, len(counts))
        is_steady = _steady(ranks[later] - ranks[earlier], 0)
        is_steady |= _steady(self._places[later] - self._places[earlier], STEADY_TOLERANCE)
        shares = np.bincount(series[later][1:], is_steady, len(counts)) / counts
        is_mixed = np.count_nonzero(in_runs > counts / 2) <= self._group_count
        return bool(is_mixed and np.minimum(shares, 1).mean() >= STEADY_SHARE)

    @property
    def _is_evenly_spaced(self) -> bool:
        """Whether the rows, as things stand, have the rhythm of one series."""
        earlier, later = self._neighbours
        gaps = self._places[later] - self._places[earlier]
        return bool(_steady(gaps, STEADY_TOLERANCE).mean() >= STEADY_SHARE)

    @cached_property
    def _roughness_ratios(self) -> list[float]:
        """How much smoother it makes each column of data, as a ratio of mean squared steps.

        That is about 1 if the series look alike. A column that it determines is no evidence.
        """
        others = [each.values for each in self._table.data if each is not self.column]
        ratios = []
        for values in others[:MAX_COMPARED_COLUMNS]:
            apart = _mean_square_step(values, *self._successors)
            mixed = _mean_square_step(values, *self._neighbours)
            ratios += [apart / mixed] if apart and mixed else []
        return ratios or [1.0]


def subdivided(groups: Integers, key: Column) -> Integers:
    """Number the rows' groups from 0, once a key has divided them further."""
    return np.unique(groups * key.variety + key.codes, return_inverse=True)[1]


def _successive(groups: Integers, places: Floats) -> tuple[Integers, Integers]:
    """Pair each row with the next of its group, and return the earlier rows and the later."""
    order = np.lexsort((places, groups))
    is_same = np.diff(groups[order]) == 0
    return order[:-1][is_same], order[1:][is_same]


def _steady(gaps: Floats | Integers, tolerance: float) -> NDArray[np.bool_]:
    """Tell for each gap but the first whether it is like the one before it."""
    return np.asarray((gaps[1:] > 0) & (np.abs(np.diff(gaps)) <= tolerance * gaps[1:]))


def _mean_square_step(values: Floats, earlier: Integers, later: Integers) -> float:
    steps = values[later] - values[earlier]
    steps = steps[~np.isnan(steps)]
    return float(np.mean(steps**2)) if len(steps) else 0.0
