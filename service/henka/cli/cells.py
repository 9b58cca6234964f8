"""What a cell's text means."""

import math
import re
from datetime import datetime

from henka.streams.observations import LARGEST_VALUE
from henka.streams.times import to_micros

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})


def parse_number(cell: str) -> float:
    """NaN if missing."""
    if cell.lower() in MISSING:
        return math.nan
    try:
        number = float(cell)
    except ValueError:
        raise ValueError("is not a number such as 1234.5") from None
    if abs(number) > LARGEST_VALUE:
        raise ValueError("is beyond ±1e50")
    return number


def parse_time(cell: str) -> int:
    """Microseconds, from ISO 8601. A time without an offset is UTC."""
    text = cell.removesuffix(" UTC")
    try:
        return to_micros(datetime.fromisoformat(f"{text}-01" if _MONTH.fullmatch(text) else text))
    except ValueError:
        raise ValueError("is not a time such as 2026-03-01 12:00:00") from None


_MONTH = re.compile(r"\d{4}-\d\d")
