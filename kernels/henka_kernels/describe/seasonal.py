"""Describes a change in a seasonal channel, by comparing what came with what was expected."""

from dataclasses import replace

import numpy as np

from henka_kernels.describe.change import Change, describe, floor_of, slope_of, span_of
from henka_kernels.robust import clipped_spread, clipped_spread_in_place, median, median_in_place
from henka_kernels.runtime.compiled import entry_point
from henka_kernels.runtime.records import Floats, Integers

MAX_ORDER = 2  # of the autoregression fitted to the departures from the pattern
MAX_POINTS_BEFORE = 288  # At most this many values before a change describe the old regime.
STEP_LEVEL_POINTS = 32  # A step's levels are measured on this many values, once it has risen.
MIN_FLAT_POINTS = 5  # It takes this many nearly equal values to show that the pattern is gone.
# A ramp needs this many values to be told from the pattern's own slope. Its levels are measured on
# as many of the latest values.
RAMP_POINTS = 24
JUMP_SPREADS = 5.0  # A jump takes the departures this far out, in spreads of the old regime.
JUMP_POINTS = 5  # They must stay out for this many values, or for all that have come.
LINE_ADVANTAGE = 1.5  # A line must fit this many times as closely to make a ramp of a jump.
MAX_GAIN_CHANGE = 1.5  # Over a part of a cycle, a larger change of gain can imitate any ramp.
CHANCE_SPREAD_RATIO = 1.2  # A spread of some dozens of values may grow by this much by chance.


def describe_seasonal(
    values: Floats,
    t: Integers,
    pattern: tuple[Floats, Floats],
    onset: int,
    onsets: range,
    is_level: bool,
    may_grow: bool = False,
) -> Change:
    """Describe a change as `describe` does, but from the values' departures from a pattern.

    `pattern` holds the seasonal mean mu (n,) and the noise scale s (n,) at each value. `is_level`
    says whether the trigger saw the level move, rather than the noise. The result's levels both
    refer to the same values after the onset: `before` has what the old regime predicts for them,
    and `after` has what was observed. Those are a step's first values, or if it `may_grow`, its
    latest.
    """
    shape, scale = pattern
    proposed = min(max(int(t.searchsorted(onset)), 3), len(t) - 1)
    old = part_before(proposed)
    expected = fit_pattern(values, shape, scale, old)
    errors = (values - expected) / scale
    errors[np.abs(errors) < 1e-6] = 0.0
    earliest, raised = t.searchsorted([onsets.start, onsets.stop]).tolist()
    jump = _first_jump(errors, old, range(max(earliest, old.stop), raised))
    if jump is not None:
        is_level, proposed, onset = True, jump, int(t[jump])
        onsets = range(onsets.start, onset + 1)
    if is_level:
        end = _end_of_departure(errors, proposed, raised)
        values, t, shape, scale = values[:end], t[:end], shape[:end], scale[:end]
        expected, errors = expected[:end], errors[:end]
    change = describe(errors[old.start :], t[old.start :], onset, onsets, MAX_ORDER)
    if jump is not None and (change.onset != onset or _is_scaled(values, expected, jump)):
        change = replace(change, onset=onset, kind="level", after=replace(change.after, span=None))

    # Restate the figures in the units of the data.
    first = int(t.searchsorted(change.onset))
    settled = int(t.searchsorted(change.after.span[0])) if change.after.span else first
    new = slice(settled, None)
    new_residuals = (values - fit_pattern(values, shape, scale, new))[new]
    spread = clipped_spread(new_residuals) * bool(np.ptp(values[new]))  # 0 for constant values
    unit, departure = float(scale[new].mean()), (values - expected)[new]
    is_ramp = is_level and change.kind == "trend" and spread > 0 and len(t) - first >= RAMP_POINTS
    start = max(settled, len(t) - STEP_LEVEL_POINTS) if may_grow else settled
    step_part = slice(start, start + STEP_LEVEL_POINTS)
    level_part = slice(-RAMP_POINTS, None) if is_ramp else step_part
    level_values, span = values[level_part], span_of(t[level_part])
    before = replace(
        change.before,
        level=float(expected[level_part].mean()),
        spread=change.before.spread * unit,
        slope=change.before.slope * unit * is_ramp,
        span=span,
        expected=True,
    )
    after = replace(
        change.after,
        level=float(level_values[0] + (level_values - level_values[0]).mean()),
        spread=spread,
        slope=change.after.slope * unit * is_ramp,
        span=span,
    )
    if is_ramp:
        return replace(change, before=before, after=after)
    if clipped_spread(departure) > 2 * max(abs(median(departure)), before.spread, spread):
        # The pattern's amplitude has changed, which is reported as a change of variance.
        before, after = (
            replace(before, spread=clipped_spread(expected[new])),
            replace(after, spread=clipped_spread(values[new])),
        )
        is_level = False
    # Values that are stuck near the expected level are a fall in variance.
    move = abs(after.level - before.level)
    is_frozen = not spread and move < 2 * before.spread
    # A new shape moves the errors either way, and so their spread more than their mean.
    is_noisier = move < after.spread - CHANCE_SPREAD_RATIO * before.spread
    if is_level and not (is_frozen or is_noisier):
        rose = after.level > before.level
        return Change(change.onset, "level", "up" if rose else "down", before, after)
    rose = after.spread > before.spread
    return Change(change.onset, "variance", "up" if rose else "down", before, after)


def _first_jump(errors: Floats, old: slice, positions: range) -> int | None:
    """Find the first of some positions at which the errors (n,) go far out at once, and stay.

    In units of the first error that is far out, the one before must be under a quarter, and those
    after it over a half. The next must be under 1.5, for a ramp's is near 2.
    """
    least = JUMP_SPREADS * clipped_spread(errors[old])
    for i in positions.start + np.flatnonzero(np.abs(errors[positions]) > least):
        previous, _, *later = errors[i - 1 : i + JUMP_POINTS] / errors[i]
        if later and abs(previous) < 0.25 and min(later) > 0.5 and later[0] < 1.5:
            return int(i)
    return None


def _is_scaled(values: Floats, expected: Floats, jump: int) -> bool:
    """Tell whether the values (n,) from position `jump` on are only a scaled pattern.

    A stream that halves or stops departs most at its pattern's peaks, which can look like a ramp.
    It counts as scaled if a + b `expected` fits its departures about as well as a line in time
    does, with a b like that of an outage or a doubling. A stream that had stopped always counts.
    """
    departures, pattern = (values - expected)[jump:], expected[jump:]
    if not np.ptp(pattern):
        return True
    rows = np.arange(len(pattern), dtype=float)
    departures -= departures.mean()
    b = slope_of(departures, pattern)
    by_pattern = np.std(departures - b * (pattern - pattern.mean()))
    by_time = np.std(departures - slope_of(departures, rows) * rows)
    return bool(by_pattern <= LINE_ADVANTAGE * by_time and abs(b) <= MAX_GAIN_CHANGE)


def _end_of_departure(errors: Floats, onset: int, raised: int) -> int:
    """Return the position at which a departure ends for good, or len(errors) if it does not.

    Its size is the mean error from position `onset` up to `raised`, which is just after the alarm.
    It ends where the errors fall below half of that size, which is the peak of their CUSUM.
    """
    if raised <= onset:
        return len(errors)
    size = errors[onset:raised].mean()
    cusum = np.cumsum((errors[raised - 1 :] - size / 2) * np.sign(size))
    end = raised + int(np.argmax(cusum))
    # The later errors must be steady too: a departure that recurs in every cycle is a new shape.
    has_ended = (
        cusum.max() - cusum[-1] > 2 * abs(size) and clipped_spread(errors[end:]) < abs(size) / 2
    )
    return max(end, onset + 3) if has_ended else len(errors)


def part_before(onset: int) -> slice:
    """Select the values that describe the old regime, which end a little before a position."""
    return slice(max(onset - MAX_POINTS_BEFORE, 0), onset - min(onset // 8, 8))


def fit_pattern(values: Floats, shape: Floats, scale: Floats, part: slice) -> Floats:
    """Fit a + (1 + b) mu to a `part` of the values, and return the fit at every value.

    mu is the pattern's `shape`. The fit is weighted by 1 / `scale`^2, and shrinks b towards 0. A
    part that moves far less than the usual noise, as in an outage, no longer follows the pattern,
    so its fit is its median. If no value is negative, neither is the fit.
    """
    offset, gain = _offset_and_gain(values[part].copy(), shape[part], scale[part])
    return np.maximum(offset + gain * shape, floor_of(values))


@entry_point
def _offset_and_gain(values: Floats, shape: Floats, scale: Floats) -> tuple[float, float]:
    """Return a and 1 + b for `fit_pattern`, from the values, mu and s (n,) of its part.

    With weights w = 1 / s^2, and y = value - mu and mu less their weighted means,

        b = sum(w mu y) / (sum(w mu^2) + 16)
    """
    least_scale, values_move, shape_moves = scale[0], False, False
    total, mean_shape, mean_offset = 0.0, 0.0, 0.0
    for i in range(len(values)):
        least_scale = min(least_scale, scale[i])
        values_move |= values[i] != values[0]
        shape_moves |= shape[i] != shape[0]
        total += 1 / scale[i] ** 2
        mean_shape += shape[i] / scale[i] ** 2
        mean_offset += (values[i] - shape[i]) / scale[i] ** 2
    is_flat = (
        len(values) >= MIN_FLAT_POINTS and clipped_spread_in_place(values.copy()) < least_scale / 3
    )
    if (is_flat or not values_move) and shape_moves:
        return median_in_place(values), 0.0
    mean_shape, mean_offset, products, squares = mean_shape / total, mean_offset / total, 0.0, 16.0
    for i in range(len(values)):
        centred = (shape[i] - mean_shape) / scale[i]
        products += centred * (values[i] - shape[i] - mean_offset) / scale[i]
        squares += centred * centred
    return mean_offset - products / squares * mean_shape, 1 + products / squares
