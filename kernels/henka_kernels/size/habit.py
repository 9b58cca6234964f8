"""Tells whether a move is one of the stream's habits, such as a sawtooth's drop or a month's end.

The move takes the mean from b, over the values before it, to b + g. A *visit* is an earlier stretch
in which the running mean went from below b + g / 3 to above b + 2 g / 3. The move is a habit if
visits came often of late, or have come at regular intervals.

`shift_beneath` finds what a habit would hide: a move of the level about which it swings.

The running mean spans as many values as the move has lasted, so a move that goes on for longer than
any visit did stops being a habit. For a clean step it spans fewer, and at first only one, since the
stream's state can then be told from a single value.
"""

import numpy as np

from henka_kernels.robust import median, median_spread
from henka_kernels.runtime.records import Flags, Floats, Integers
from henka_kernels.size.contrast import PEAK_SHARE

MIN_BASELINE_POINTS, MAX_BASELINE_POINTS = 12, 256
MIN_STANDARD_ERRORS, MIN_SPREADS = 2.4, 0.25  # a smaller move is none at all
MIN_STEADY_SPREADS = 0.1
NOISE_POINTS = 24  # on each side of the onset
CLEAN_STEP_SPREADS, VISIT_SPREADS = 3.0, 8.0
# A move has faded if it was this many times as large in its first few values as in all, and
# large enough there to be no chance.
MAX_FADING, FIRST_POINTS, FADED_SPREADS = 3.0, 5, 1.3
# One visit this many values ago or fewer makes a habit: flapping, for a clean step.
FLAPPING_SPAN, BLURRED_SPAN = 40, 256
MAX_FLAP_POINTS = 12
FREQUENT_VISITS, FREQUENT_SPAN = 3, 400  # as do this many in this span: a duty cycle
# A move is on schedule if this many intervals agree as closely as the lengths of months.
REGULAR_INTERVALS, MAX_INTERVAL_RATIO = 5, 1.125
# A visit is as abrupt as the move if a step near its start has this share of the move's largest.
ABRUPT_SHARE, ABRUPT_POINTS = 0.75, 3
# Earlier values are clipped to this many times the move's furthest, or one spike would outweigh it.
MAX_REACH = 1.5
# A mean over the first of these spans the cycles of most frequent habits. It is compared with that
# over the second, before it.
SLOW_POINTS, COMPARED_POINTS = 96, 256
TIE_MARGIN = 1e-6  # so that rounding decides no comparison


def is_habit(
    x: Floats, first: int, is_large: bool, was_steady: bool = False, since: int = 0
) -> bool:
    """Judge the move that the values x (n,) make from position `first` on.

    If it `is_large` for the stream, only a visit that began as abruptly counts. Otherwise a daily
    cycle would excuse an outage by day, since the stream is as low every night. The same holds if
    the stream `was_steady` until then: its model fits it, and a faint likeness does not outweigh
    that model. The level that it leaves is taken from position `since` on, and not before.
    """
    x, length = x - median(x[since:first][-MIN_BASELINE_POINTS:]), len(x) - first
    reach = MAX_REACH * np.abs(x[first:]).max()
    x = x.clip(-reach, reach)
    before = x[since:first][-min(max(2 * length, MIN_BASELINE_POINTS), MAX_BASELINE_POINTS) :]
    base = before.mean()
    gap = x[first:].mean() - base
    standard_error = np.sqrt(1 / length + 1 / len(before))
    least = max(MIN_STANDARD_ERRORS * standard_error, MIN_SPREADS)
    if abs(gap) <= before.std() * (MIN_STEADY_SPREADS if was_steady else least):
        return True  # nothing has moved
    at_first = median(x[first:][:FIRST_POINTS]) - base
    if at_first / gap > MAX_FADING and abs(at_first) > FADED_SPREADS * before.std():
        return True  # it is over
    usual_noise = median_spread(x[:first][-NOISE_POINTS:])
    noise = (usual_noise + median_spread(x[first:][-NOISE_POINTS:])) / 2
    is_clean = abs(gap) > CLEAN_STEP_SPREADS * noise * (1 + TIE_MARGIN)
    width = max(2 * length // 3 - 2, 1 + int((VISIT_SPREADS * noise / gap) ** 2))
    width = min(width, length) if is_clean else length
    u = (x - base) / gap
    starts, ends = visits(u[:first], width)
    alike = _are_as_abrupt(u, first, starts, width) | (not (is_large or was_steady))
    if _is_on_schedule(starts, first, width) and alike[-REGULAR_INTERVALS:].mean() > 0.5:
        return True
    starts, ends = starts[alike], ends[alike]
    # A stream that lies still, as a count of errors does, has only its bursts to be measured by.
    # One that has never gone further may be at a bound, such as an outage's zero.
    has_bursts = not usual_noise and (np.sign(gap) * x[:first]).max() >= reach
    if ((first - starts <= FREQUENT_SPAN) | has_bursts).sum() >= FREQUENT_VISITS:
        return True
    span = FLAPPING_SPAN if is_clean or is_large else 0 if was_steady else BLURRED_SPAN
    if not len(ends) or first - ends[-1] > span:
        return False
    # One long outage is no habit, however soon the next one comes.
    return not (is_large or is_clean) or bool(ends[-1] - starts[-1] <= MAX_FLAP_POINTS + width)


def _is_on_schedule(starts: Integers, first: int, width: int) -> bool:
    """Tell whether the last visits began at regular intervals, up to position `first`."""
    intervals = np.diff(starts[-REGULAR_INTERVALS:], append=first + width * 2 // 3)
    return bool(
        len(intervals) == REGULAR_INTERVALS
        and intervals.max() <= MAX_INTERVAL_RATIO * intervals.min()
    )


def visits(u: Floats, width: int) -> tuple[Integers, Integers]:
    """Find where the running mean of u (n,) rose from below 1/3 to above 2/3, and fell back.

    Return the positions at which those visits started and ended.
    """
    means = _running_mean(u, width)
    is_high = means > 2 / 3 + TIE_MARGIN
    decided = np.flatnonzero(is_high | (means < 1 / 3 + TIE_MARGIN))
    turns = np.diff(is_high[decided].astype(int))
    starts, ends = (decided[1:][turns == way] + width for way in (1, -1))
    ends = ends[ends > starts[0]] if len(starts) else starts
    return starts[: len(ends)], ends


def _are_as_abrupt(u: Floats, first: int, starts: Integers, width: int) -> Flags:
    """Flag the visits to u (n,) that began with a step like the one near position `first`."""
    steps = np.diff(u, prepend=u[0])
    least = ABRUPT_SHARE * (1 + TIE_MARGIN) * steps[first - 1 : first + ABRUPT_POINTS].max()
    counts, earliest = np.cumsum(steps > least), starts - width - ABRUPT_POINTS - 1
    return np.asarray(counts[starts] > counts[earliest.clip(0)])


def shift_beneath(x: Floats) -> tuple[int, float]:
    """Find where the slow mean of x (n,) has lately moved, and measure the size of that move.

    The size is the last contrast over the usual one, much as in `contrast.py`. Values are smoothed
    first, so that a cycle cut by a window's edge adds little. The size is 0 unless the past is long
    enough and the move has lasted.
    """
    w, n = SLOW_POINTS, SLOW_POINTS + COMPARED_POINTS
    if len(x) < 3 * n:
        return 0, 0.0
    smooth = _running_mean(x - x[-1], w // 2)
    contrasts = _running_mean(smooth, w)[n - w :] - _running_mean(smooth, n - w)[:-w]
    earlier = np.abs(contrasts[:-COMPARED_POINTS])
    usual = max(float(np.sqrt(np.mean(earlier**2))), PEAK_SHARE * float(earlier.max()))
    # The move is at the split of the last n values that leaves the least squares about two means.
    after = np.arange(n - 1, 0, -1)
    excess = np.cumsum(x[-n:] - x[-n:].mean())[:-1]
    lasted = int(after[np.argmax(excess**2 / (after * (n - after)))])
    return len(x) - lasted, float(abs(contrasts[-1]) / usual) if usual and lasted >= w else 0.0


def _running_mean(x: Floats, width: int) -> Floats:
    """Average the `width` values that end at each position of x (n,), from `width` on."""
    sums = np.cumsum(x)
    return np.asarray((sums[width:] - sums[:-width]) / width)
