"""Parses common date formats into microseconds. The order of day and month is never guessed.

Each cell is rewritten as ISO 8601, so that every form has the same rules for years and zones.
"""

import re
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from henka.files.numbers import MAX_CHARS
from henka.files.reading import Cells, Hints
from henka.schema.times import EARLIEST, LATEST, to_micros
from henka.tables.choices import TableError
from henka.tables.table import Integers, is_sorted

FIRST_SHORT_YEAR = 1950  # a year of two digits lies in the century that begins here
_YEAR_MICROS = 365.25 * 86_400e6
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(rf"(?i)({'|'.join(_MONTHS)})(?:[a-z]*(?:ary|ch|il|ust|ber)|[tey])?\.?")
_FILLER = re.compile(
    r"(?i)^(mon|tue|wed|thu|fri|sat|sun)\w*|(?<=[\d ])(st|[nr]d|th|at|[T_@日]\W*$)"
)
_DAY_AND_YEAR = re.compile(r"[-/., ]*+(\d++[-/., ]*+){1,2}")
_ISO = re.compile(r"\d{4}-(\d\d-\d\d([T ]\d\d(:\d\d[\d:.]*+)?(Z|[-+]\d\d(:\d\d)?)?)?|W[-\d]+)")
_CLOCK = re.compile(
    r"(?i)(?<![\d+-])(?P<hour>\d\d?)(?=[:h]\d\d| ?[AP]M)(?:[:h](?P<minute>\d\d))?"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[AP]M)? ?(?P<utc>Z|UTC|GMT)?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?: \(.*\)| [A-Z]{3,5}$)?)?"
)
_DASHED_CLOCK = re.compile(r"(?<=\d)[T_ ](\d\d)[-.](\d\d)[-.](?=\d\d$)")
_COMPACT = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)[T_ ]?((?:\d\d){0,3})(\.\d+)?(Z|[-+][\d:]+)?")
_NUMERIC = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d\d)")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.年](\d\d?)(?:[-/.月](\d\d?)|月)?|[- ]?Q([1-4]))")
TIME_OF_DAY = re.compile(r"(?i)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?")
# For each order, the groups of `_NUMERIC` that hold the year, the month and the day.
_ORDERS = {"day-first": (4, 3, 1), "month-first": (4, 1, 3), "year-first": (1, 3, 4)}


def is_date(cell: str) -> bool:
    """Tell whether a cell is written as a date. One that could also be a number does not count."""
    return not re.fullmatch(r"[-+]?\d*+\.?\d*+", cell) and any(parse(cell, e) for e in _ORDERS)


def parse(cell: str, form: str) -> datetime | None:
    """Read a cell in an order or a strptime format. It has a zone only if the cell gives one."""
    try:
        if "%" in form:
            time = datetime.strptime(cell, form)  # noqa: DTZ007
            return time.replace(tzinfo=time.tzinfo or (UTC if "%Z" in form else None))
        return datetime.fromisoformat(cell if _ISO.fullmatch(cell) else _as_iso(cell, form))
    except (ValueError, re.error):
        return None


def read_dates(column: Cells, hints: Hints) -> Integers:
    """Parse a column into Unix microseconds. Raise `TableError` at the first bad cell.

    Of the orders in which every cell is a date, those that leave the rows sorted are preferred.
    """
    first = column.cells[0]
    is_open = re.match(r"\D{0,12}\d\d?([-/]) ?\d\d?\1|\d\d?:.{0,14}[-/]", first)
    given = [hints.dates] if hints.dates and hints.dates != "serial" else None
    forms = given or list(_ORDERS)[: 3 if is_open else 1]
    readings = {form: [parse(cell, form) for cell in column.cells] for form in forms}
    valid = {form: to_utc(list(filter(None, e)), hints) for form, e in readings.items() if all(e)}
    if not valid:
        row = max(times.index(None) for times in readings.values())
        advice = ". Give its form with --dates, such as '%d.%m.%Y %H:%M'"
        raise column.error(row, "is not a time" + (" like those before it" if row else advice))
    valid = {form: micros for form, micros in valid.items() if is_sorted(micros)} or valid
    micros, *others = valid.values()
    if differs := [int(np.argmax(micros != each)) for each in others if (micros != each).any()]:
        choices = " or ".join(f"--dates {form}" for form in valid)
        raise column.error(differs[0], f"can be read in several orders. Pass {choices}")
    # Jan-05 is a month if the next is Feb-05, but may be a day if the next is Jan-06.
    is_short = len(re.findall(r"\d", first)) == 2 and not given
    if is_short and np.any(np.abs(np.diff(micros) / _YEAR_MICROS - 1) < 0.01):
        raise column.error(0, "may lack its year. If not, give its form, as in --dates %b-%y")
    return micros if re.search(r"\d{4}", first) else _across_centuries(micros)


def _across_centuries(micros: Integers) -> Integers:
    """Move short years back by a century, where 49 stands next to 50."""
    centuries = np.cumsum(np.fix(np.diff(micros, prepend=micros[0]) / (90 * _YEAR_MICROS)))
    return np.asarray(micros - (centuries - centuries.min()).astype(int) * int(100 * _YEAR_MICROS))


def to_utc(times: list[datetime], hints: Hints) -> Integers:
    """Convert times to Unix microseconds. Those without a zone are in the hints', or else UTC."""
    micros = np.array(list(map(to_micros, times)), np.int64)
    if hints.timezone:
        local = np.array([each.tzinfo is None for each in times])
        micros[local] = _localised(micros[local], hints.timezone)
    return np.clip(micros, EARLIEST, LATEST)


def _localised(micros: Integers, zone: str) -> Integers:
    """Take local times to UTC. One that clocks skipped moves forward.

    In an hour that they doubled, the second pass begins where the times go back, or else halfway
    if they are all the same.
    """
    import pandas as pd  # noqa: PLC0415

    step = -1 if len(micros) and micros[0] > micros[-1] else 1
    times = pd.DatetimeIndex(micros[::step].astype("datetime64[us]"))
    try:
        if zone.startswith("dateutil/"):  # pandas would read any file that follows
            raise ValueError
        early, late = (
            times.tz_localize(zone, np.full(len(times), is_summer), "shift_forward").asi8.copy()
            for is_summer in (True, False)
        )
    except (LookupError, OSError, TypeError, ValueError, OverflowError, NotImplementedError):
        raise TableError("--timezone must be a zone such as Europe/Berlin") from None
    doubled = np.flatnonzero(early != late)
    is_apart = (np.diff(doubled) > 1) | (np.abs(np.diff(early[doubled])) > 864e8)
    for rows in np.split(doubled, np.flatnonzero(is_apart) + 1):
        steps = np.diff(early[rows])
        halfway = len(rows) if steps.any() else (len(rows) + 1) // 2
        second = rows[np.argmax(steps < 0) + 1 if (steps < 0).any() else halfway :]
        early[second] = late[second]
    return np.asarray(early[::step])


def _as_iso(cell: str, order: str) -> str:
    if len(cell) > MAX_CHARS:
        return ""
    if parts := _COMPACT.fullmatch(cell):
        return f"{parts[1]}T{parts[2]:0<6}{parts[3] or ''}{parts[4] or ''}"
    if not (clock := _CLOCK.search(cell := _DASHED_CLOCK.sub(r" \1:\2:", cell))):
        return _iso_day(cell.removesuffix(" UTC"), order) + "T00Z" * cell.endswith(" UTC")
    hour = int(clock["hour"])
    hour = hour % 12 + 12 * (clock["half"].upper() == "PM") if clock["half"] else hour
    zone = clock["sign"] and f"{clock['sign']}{clock['hours']:0>2}:{clock['minutes'] or '00'}"
    day = _iso_day(f"{cell[: clock.start()].rstrip(':')} {cell[clock.end() :]}", order)
    time = f"{hour:02}:{clock['minute'] or '00'}:{clock['second'] or '00'}"
    return f"{day}T{time}{zone or 'Z' * bool(clock['utc'])}"


@lru_cache(4096)
def _iso_day(text: str, order: str) -> str:
    """Rewrite a date without its time of day. Return an empty text if it is none."""
    text = _FILLER.sub("", text).strip(" ,")
    if parts := _YEAR_FIRST.fullmatch(text):
        year, month, day = parts[1], int(parts[2] or 3 * int(parts[4]) - 2), parts[3] or "1"
    elif parts := _NUMERIC.fullmatch(text):
        year, digits, day = parts.group(*_ORDERS.get(order, _ORDERS["day-first"]))
        month = int(digits)
    elif (name := _MONTH.search(text)) and _DAY_AND_YEAR.fullmatch(_MONTH.sub(" ", text, 1)):
        numbers, month = re.findall(r"\d+", text), _MONTHS.index(name[1].lower()) + 1
        is_year_first = len(numbers[0]) == 4 or order == "year-first"
        year, day, *_ = [*(numbers if is_year_first else numbers[::-1]), "1"]
    else:
        return ""
    if len(year) == 2:
        year = str(FIRST_SHORT_YEAR + (int(year) - FIRST_SHORT_YEAR) % 100)
    return f"{year}-{month:02}-{day:0>2}"
