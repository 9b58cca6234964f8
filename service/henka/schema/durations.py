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
