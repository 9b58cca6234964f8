"""Writes an alarm's one sentence."""

import math
from datetime import datetime

from henka.schema.alarms import Regime
from henka.schema.texts import escaped
from henka.schema.times import when
from henka_kernels.season.pace import DAY, HOUR

NAMED_CHANNELS = 3


def summarise(
    kind: str,
    before: Regime,
    after: Regime,
    index: int,
    time: datetime | None,
    channel: str | None = None,
    interval: float = 0.0,
) -> str:
    """Sum up a change in a stream's only channel, or in the one that is named.

    `interval` is the usual wait between observations, in microseconds, or 0 without times.
    """
    return f"{_prefix(channel)}{_what(kind, before, after, interval)} at {when(index, time)}"


def summarise_spike(
    before: Regime,
    after: Regime,
    index: int,
    time: datetime | None,
    end: tuple[int, datetime | None] | None,
    channel: str | None = None,
) -> str:
    """Sum up a spike. `end` is the index and time at which it was back, if it is."""
    verb = "spiked" if after.level > before.level else "dipped"
    text = f"{_prefix(channel)}{verb} {_from_to(before.level, after.level)} at {when(index, time)}"
    return f"{text}, and was back at {when(*end)}" if end else text


def summarise_flapping(
    normal: Regime, away: Regime, index: int, time: datetime | None, channel: str | None = None
) -> str:
    between = "between {} and {}".format(*_distinct(normal.level, away.level))
    return f"{_prefix(channel)}started flapping {between} at {when(index, time)}"


def summarise_steps(
    before: Regime,
    after: Regime,
    count: int,
    index: int,
    time: datetime | None,
    channel: str | None = None,
) -> str:
    """Sum up several small steps, of which the first came at this index and time."""
    moved = _moved("level", before.level, after.level)
    return f"{_prefix(channel)}{moved} in {count} steps since {when(index, time)}"


def summarise_jointly(
    dimensions: tuple[int, int] | None, channels: list[str], index: int, time: datetime | None
) -> str:
    """Sum up a change between channels: of the latent dimension if given, or of correlation."""
    what = "correlation between channels changed"
    if dimensions:
        old, new = dimensions
        what = f"latent dimension {'rose' if new > old else 'fell'} from {old} to {new}"
    names = ", ".join(map(escaped, channels[:NAMED_CHANNELS]))
    return f"{what} at {when(index, time)}, most in {names}"


def _prefix(channel: str | None) -> str:
    return "" if channel is None else f"{escaped(channel)}: "


def _what(kind: str, before: Regime, after: Regime, interval: float) -> str:
    if kind == "level":
        return _moved("level", before.level, after.level)
    if kind == "variance":
        return _moved("spread", before.spread, after.spread)
    if kind == "trend":
        unit, span = ("hour", HOUR) if interval < HOUR else ("day", DAY)
        unit, steps = (unit, span / interval) if interval else ("observation", 1.0)
        old, new = _distinct(before.slope * steps, after.slope * steps)
        turn = "up" if after.slope > before.slope else "down"
        return f"trend turned {turn} from {old} to {new} per {unit}"
    if before.order != after.order:
        return f"dynamics changed from order {before.order} to order {after.order}"
    return (
        "dynamics changed, with autocorrelation "
        f"from {before.autocorrelation:+.2f} to {after.autocorrelation:+.2f}"
    )


def _moved(name: str, old: float, new: float) -> str:
    verb = "rose" if new > old else "fell" if new < old else "moved"
    return f"{name} {verb} {_from_to(old, new)}"


def _from_to(old: float, new: float) -> str:
    text = "from {} to {}".format(*_distinct(old, new))
    # A percentage of a level near or below zero says nothing.
    if old > 0 and 0 <= new < 10 * old and abs(new / old - 1) >= 0.005:
        return f"{text} ({new / old - 1:+.0%})"
    return text


def _distinct(old: float, new: float) -> tuple[str, str]:
    """Format two numbers to three digits of the larger, or to enough to tell them apart."""
    largest, gap = max(abs(old), abs(new)) or 1.0, abs(new - old)
    size = math.floor(math.log10(largest))
    decimals = max(2 - size, 1 - math.floor(math.log10(gap or largest)))
    if not -5 <= size < 12:
        digits = min(decimals + size + 1, 17)
        return f"{old:.{digits}g}", f"{new:.{digits}g}"
    return _fixed(old, max(decimals, 0)), _fixed(new, max(decimals, 0))


def _fixed(number: float, decimals: int) -> str:
    text = f"{number:z,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text
