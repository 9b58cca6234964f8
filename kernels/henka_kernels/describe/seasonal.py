"""A change in a seasonal channel, in the user's units: what was expected, and what came instead."""

from dataclasses import replace

import numpy as np

from henka_kernels.describe.change import Change, describe
from henka_kernels.runtime.records import Floats, Integers

MAX_ORDER = 2
OLD_POINTS = 288
SHOWN_POINTS = 32  # levels are read from a step's first, or a ramp's last
STILL_POINTS = 5
RAMP_POINTS = 24  # fewer cannot tell a ramp from the pattern's own slope


def describe_seasonal(
    values: Floats,
    t: Integers,
    pattern: tuple[Floats, Floats],
    onset: int,
    onsets: range,
    is_level: bool,
) -> Change:
    """As `describe`, with the `pattern`'s mu and s at each value, and the feature that moved."""
    shape, scale = pattern
    proposed = min(max(int(t.searchsorted(onset)), 3), len(t) - 1)
    old = slice(max(proposed - OLD_POINTS, 0), proposed - min(proposed // 8, 8))
    expected = _fitted(values, shape, scale, old)
    errors = (values - expected) / scale
    errors[np.abs(errors) < 1e-6] = 0.0
    if is_level:
        end = _lasting(errors, proposed, int(t.searchsorted(onsets.stop)))
        values, t, shape, scale = values[:end], t[:end], shape[:end], scale[:end]
        expected, errors = expected[:end], errors[:end]
    change = describe(errors[old.start :], t[old.start :], onset, onsets, MAX_ORDER)

    first = int(t.searchsorted(change.onset))
    new = slice(first, None)
    spread = _spread((values - _fitted(values, shape, scale, new))[new]) * bool(np.ptp(values[new]))
    unit, departure = float(scale[new].mean()), (values - expected)[new]
    ramps = is_level and change.kind == "trend" and spread > 0 and len(t) - first >= RAMP_POINTS
    shown = slice(-RAMP_POINTS, None) if ramps else slice(first, first + SHOWN_POINTS)
    seen = values[shown]
    before, after = (
        replace(side, level=float(level), spread=size, slope=side.slope * unit * ramps)
        for side, level, size in (
            (change.before, expected[shown].mean(), change.before.spread * unit),
            (change.after, seen[0] + (seen - seen[0]).mean(), spread),
        )
    )
    if ramps:
        return replace(change, before=before, after=after)
    if _spread(departure) > 2 * max(abs(np.median(departure)), before.spread, spread):
        # The pattern itself has grown or shrunk.
        before, after = (
            replace(before, spread=_spread(expected[new])),
            replace(after, spread=_spread(values[new])),
        )
        is_level = False
    frozen = not spread and abs(after.level - before.level) < 2 * before.spread
    if is_level and not frozen:
        rose = after.level > before.level
        return Change(change.onset, "level", "up" if rose else "down", before, after)
    rose = after.spread > before.spread
    return Change(change.onset, "variance", "up" if rose else "down", before, after)


def _lasting(errors: Floats, onset: int, raised: int) -> int:
    """Where the departure falls below half of what it was when `raised`, if it does for good."""
    if raised <= onset:
        return len(errors)
    size = errors[onset:raised].mean()
    gains = np.cumsum((errors[raised - 1 :] - size / 2) * np.sign(size))
    end = raised + int(np.argmax(gains))
    # One that comes back with every cycle is a new shape, and no dip.
    over = gains.max() - gains[-1] > 2 * abs(size) and _spread(errors[end:]) < abs(size) / 2
    return max(end, onset + 3) if over else len(errors)


def _spread(x: Floats) -> float:
    """A standard deviation, with spikes pulled in."""
    distances = np.abs(x - np.median(x))
    return float(np.std((x - np.median(x)).clip(*np.array([-4, 4]) * np.quantile(distances, 0.8))))


def _fitted(values: Floats, shape: Floats, scale: Floats, part: slice) -> Floats:
    """a + (1 + b) mu at every value, fitted on a `part`, with b shrunk towards 0.

    A part that moves far less than the usual noise, such as an outage, has lost the pattern.
    """
    seen = values[part]
    is_still = len(seen) >= STILL_POINTS and _spread(seen) < scale[part].min() / 3
    if (is_still or not np.ptp(seen)) and np.ptp(shape[part]):
        return np.full(len(shape), np.median(seen))
    weights, left = (scale[part].min() / scale[part]) ** 2, values[part] - shape[part]
    middle = np.average(shape[part], weights=weights)
    centred, left_mean = shape[part] - middle, np.average(left, weights=weights)
    ridge = 16 * scale[part].min() ** 2
    gain = (weights * centred) @ (left - left_mean) / ((weights * centred) @ centred + ridge)
    return np.asarray(shape + left_mean + gain * (shape - middle))
