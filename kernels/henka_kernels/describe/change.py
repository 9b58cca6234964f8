"""An alarm's window of observations, put into the user's units."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from henka_kernels.describe.explain import LEAST_POINTS, Account, Kind, explain
from henka_kernels.runtime.records import Floats, Integers

Direction = Literal["up", "down"] | None

BEFORE = 512  # observations before a change that describe the old regime
BURST = 4  # this many outliers in a row raise no alarm, so they must not shape one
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


def describe(values: Floats, t: Integers, onset: int, onsets: range, max_order: int) -> Change:
    """The change in `values` (n,) at indices t (n,), proposed at `onset` and within `onsets`.

    Some allowed onset must have `LEAST_POINTS` values on each side.
    """
    proposed, first, stop = np.searchsorted(t, [onset, onsets.start, onsets.stop]).tolist()
    stop = min(stop, len(t) - LEAST_POINTS + 1)
    proposed = min(max(proposed, first, LEAST_POINTS), stop - 1)
    # The baseline must rest mostly on what came before any onset that may be chosen.
    reach = min(max(len(t) - proposed, 2 * NEARBY), proposed // 2, BEFORE // 2)
    skipped = max(proposed - BEFORE, 0)
    allowed = range(max(first, LEAST_POINTS, proposed - reach) - skipped, stop - skipped)
    values, t, proposed = values[skipped:], t[skipped:], proposed - skipped

    centre = float(values[proposed - 1])
    x = _despike(values - centre, proposed)
    unit = float(np.abs(x).max()) or 1.0
    x /= unit
    account = explain(x, t.astype(float), proposed, allowed, max_order)
    before, after = (
        Side(centre + unit * s.level, unit * s.spread, unit * s.slope, s.autocorrelation)
        for s in _sides(x, t.astype(float), account)
    )
    rise = {
        "level": after.level - before.level,
        "variance": after.spread - before.spread,
        "trend": after.slope - before.slope,
        "dynamics": 0.0,
    }[account.kind]
    return Change(int(t[account.onset]), account.kind, _direction(rise), before, after)


def pulse_end(values: Floats, first: int, old_level: float, new_level: float) -> int:
    """How many of the values (n,) since a step came before a return to the old level, or n.

    At least `first` did. A return must save 10 nats, and halve the squares left by one mean.
    """
    x = values - old_level
    squares = np.cumsum((x - (new_level - old_level)) ** 2) + (x @ x - np.cumsum(x * x))
    end = first + int(np.argmin(squares[first - 1 :]))
    unsplit = float(np.var(x)) * len(x)
    return end if squares[end - 1] < unsplit * min(0.5, np.exp(-20 / len(x))) else len(x)


def _direction(rise: float) -> Direction:
    return "up" if rise > 0 else "down" if rise < 0 else None


def _despike(x: Floats, onset: int) -> Floats:
    """Put the running median of nine in place of spikes. It keeps a step where it is."""
    mirrored = np.concatenate([x[BURST:0:-1], x, x[-2 : -BURST - 2 : -1]])
    windows = np.ndarray((len(x), 2 * BURST + 1), float, mirrored, strides=(8, 8))
    local = np.sort(windows)[:, BURST]
    distance = np.abs(x - local)
    spikes = _spikes(distance[:onset]), _spikes(distance[onset:])
    return np.where(np.concatenate(spikes), local, x)


def _spikes(distance: Floats) -> NDArray[np.bool_]:
    """What lies 4 times further from the running median than 90% of its side does.

    Where 90% equal the median, the rest are events to be counted, unless they are one burst.
    """
    usual = np.sort(distance)[int(0.9 * len(distance))]
    spikes: NDArray[np.bool_] = distance > 4 * usual
    if usual:
        return spikes
    return spikes & bool(spikes.any() and np.ptp(np.flatnonzero(spikes)) < BURST)


def _sides(x: Floats, t: Floats, account: Account) -> tuple[Side, Side]:
    """Each side's mean and standard deviation, about a line where there is a trend.

    A line's level is read at the onset, or for a new trend where it has got to.
    """
    onset, baseline = account.onset, account.baseline
    wanders = baseline.coefficients.sum() > WANDERING
    drifts, reach = False, len(x)
    if wanders:
        moves = np.diff(x[:onset])
        drifts = abs(moves.mean()) > 4 * moves.std() / np.sqrt(len(moves))
        reach = NEARBY if account.kind == "level" else max(len(x) - onset, NEARBY)
    old, new = slice(max(onset - reach, 0), onset), slice(onset, onset + reach)
    time = t - t[onset]
    if account.kind == "trend":
        old_slope = _slope(x[old], time[old]) if baseline.has_trend or wanders else 0.0
        return (
            _side(x[old], time[old], old_slope),
            _side(x[new], time[new] - time[-1], _slope(x[new], time[new])),
        )
    slope = _slope(x[old], time[old]) if baseline.has_trend or drifts else 0.0
    return _side(x[old], time[old], slope), _side(x[new], time[new], slope)


def _slope(x: Floats, time: Floats) -> float:
    centred = time - time.mean()
    return float(centred @ x / (centred @ centred))


def _side(x: Floats, time: Floats, slope: float) -> Side:
    flat = x - slope * time
    level = float(flat[0] + (flat - flat[0]).sum() / len(x))  # exact for a constant
    noise = flat - level
    squares = float(noise @ noise)
    autocorrelation = float(noise[1:] @ noise[:-1]) / squares if squares else 0.0
    return Side(level, (squares / (len(x) - 1)) ** 0.5, slope, autocorrelation)
