"""An alarm's window of observations, put into the user's units."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from henka_kernels.order.explain import LEAST_POINTS, Account, Kind, explain
from henka_kernels.records import Floats, Integers

Direction = Literal["up", "down"] | None

BEFORE = 512  # observations before a change that describe the old regime
NEARBY = 16  # a wandering level is read from this many on each side
WANDERING = 0.8  # the sum of lag coefficients above which a level wanders


@dataclass(frozen=True)
class Side:
    level: float
    spread: float
    slope: float
    autocorrelation: float


@dataclass(frozen=True)
class Change:
    onset: int
    kind: Kind
    direction: Direction
    before: Side
    after: Side


def describe(values: Floats, onset: int, onsets: range, max_order: int) -> Change:
    """The change in `values` (n,), NaN where missing, proposed at `onset` and within `onsets`.

    At least one value within `onsets` must be present.
    """
    present = np.flatnonzero(~np.isnan(values))
    present = present[max(np.searchsorted(present, onset) - BEFORE, 0) :]
    proposed, first, stop = np.searchsorted(present, [onset, onsets.start, onsets.stop]).tolist()
    stop = min(stop, len(present) - LEAST_POINTS + 1)
    if max(first, LEAST_POINTS) >= stop:
        return _bare_step(values, present, min(proposed, len(present) - 1))
    proposed = min(max(proposed, first, LEAST_POINTS), stop - 1)
    allowed = range(max(first, LEAST_POINTS, proposed // 2), stop)

    centre = float(values[present[proposed - 1]])
    x, t = values[present] - centre, present.astype(float)
    x = np.concatenate([_despike(x[:proposed]), _despike(x[proposed:])])
    unit = float(np.abs(x).max()) or 1.0
    x /= unit
    account = explain(x, t, proposed, allowed, max_order)
    before, after = (
        Side(centre + unit * s.level, unit * s.spread, unit * s.slope, s.autocorrelation)
        for s in _sides(x, t, account)
    )
    rise = {
        "level": after.level - before.level,
        "variance": after.spread - before.spread,
        "trend": after.slope - before.slope,
        "dynamics": 0.0,
    }[account.kind]
    return Change(int(present[account.onset]), account.kind, _direction(rise), before, after)


def _bare_step(values: Floats, present: Integers, onset: int) -> Change:
    """All that can be said when nearly every value of the window is missing."""
    before, after = (
        Side(float(side.mean()), float(side.std()), 0.0, 0.0)
        for side in (values[present[: max(onset, 1)]], values[present[onset:]])
    )
    return Change(
        int(present[onset]), "level", _direction(after.level - before.level), before, after
    )


def _direction(rise: float) -> Direction:
    return "up" if rise > 0 else "down" if rise < 0 else None


def _despike(x: Floats) -> Floats:
    """Replace by the median of five what lies 4 times further from it than 90% of the rest."""
    local = np.sort(sliding_window_view(np.pad(x, 2, "reflect"), 5))[:, 2]
    distance = np.abs(x - local)
    usual = np.sort(distance)[int(0.9 * len(x))]
    return np.where(distance > 4 * usual, local, x) if usual else x


def _sides(x: Floats, t: Floats, account: Account) -> tuple[Side, Side]:
    """Each side's mean and standard deviation, about a line where there is a trend.

    A line's level is read at the onset, or for a new trend where it has got to.
    """
    onset, baseline = account.onset, account.baseline
    wanders = baseline.coefficients.sum() > WANDERING
    reach = len(x)
    if wanders:
        reach = NEARBY if account.kind == "level" else max(len(x) - onset, NEARBY)
    old, new = slice(max(onset - reach, 0), onset), slice(onset, onset + reach)
    time = t - t[onset]
    if account.kind == "trend":
        old_slope = _slope(x[old], time[old]) if baseline.has_trend or wanders else 0.0
        return (
            _side(x[old], time[old], old_slope),
            _side(x[new], time[new] - time[-1], _slope(x[new], time[new])),
        )
    slope = _slope(x[old], time[old]) if baseline.has_trend else 0.0
    return _side(x[old], time[old], slope), _side(x[new], time[new], slope)


def _slope(x: Floats, time: Floats) -> float:
    centred = time - time.mean()
    return float(centred @ x / (centred @ centred))


def _side(x: Floats, time: Floats, slope: float) -> Side:
    flat = x - slope * time
    level = float(flat[0] + (flat - flat[0]).mean())  # exact for a constant
    noise = flat - level
    squares = float(noise @ noise)
    autocorrelation = float(noise[1:] @ noise[:-1]) / squares if squares else 0.0
    return Side(level, (squares / (len(x) - 1)) ** 0.5, slope, autocorrelation)
