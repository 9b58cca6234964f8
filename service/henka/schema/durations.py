"""Parses durations such as 15m or 90d. It imports little, so that the CLI starts quickly."""

import re
from functools import lru_cache

DURATION = r"^(\d{1,6}(?:\.\d+)?)([smhdwy])$"
EXAMPLES = "such as 30s, 15m, 12h, 90d, 2w or 1y"
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}


@lru_cache(256)
def seconds_in(text: str) -> float:
    """Convert a duration to seconds. Return 0 if the text is not a duration."""
    match = re.fullmatch(DURATION, text)
    return float(match[1]) * _UNIT_SECONDS[match[2]] if match else 0.0


def counted(count: int, noun: str) -> str:
    """Format a count with its noun, as in "1 alarm" or "2 alarms"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_words(seconds: float) -> str:
    """Round a duration to its largest unit, as in "2 minutes"."""
    units = ("day", 86_400), ("hour", 3600), ("minute", 60)
    unit, length = next((each for each in units if seconds >= 0.95 * each[1]), ("second", 1))
    return counted(round(seconds / length), unit)
