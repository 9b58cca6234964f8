"""Tells which earlier change a move undoes, and which changes are then still to be undone."""

import numpy as np

from henka.detection.history import HISTORY
from henka.detection.reporting.gate import least_change
from henka.detection.reporting.judgement import COMPARED_POINTS, FULL_RETURN, USUAL_POINTS, Judge
from henka.detection.reporting.moment import Moment
from henka.detection.reporting.report import Unreversed
from henka_kernels.findings import CONFIRMING_POINTS
from henka_kernels.robust import median, median_spread
from henka_kernels.runtime.records import Floats

RECENT_ROWS = 512
AWAY_SPREADS = 1.5  # the median of five values of noise seldom strays so far


def ways_back(judge: Judge, unreversed: tuple[Unreversed, ...]) -> list[float]:
    """Measure how far the judged change undoes each of the earlier ones.

    A state that has lasted far longer than all before it is the normal one by now. And a move
    part of the way back counts only while the earlier change is recent.
    """
    shares = []
    for earlier in unreversed:
        lasted = judge.alarm.onset_index - earlier.onset
        is_open = lasted <= min(max(2 * earlier.onset, RECENT_ROWS), HISTORY)
        followed = judge.lead in earlier.channels[1:]
        share = judge.way_back(earlier.onset, earlier.returned, followed) if is_open else 0.0
        shares.append(share if share > FULL_RETURN or lasted <= RECENT_ROWS else 0.0)
    return shares


def undone_among(
    unreversed: tuple[Unreversed, ...], shares: list[float], judge: Judge, moment: Moment
) -> int | None:
    """Find the position of the change that is fully undone, given the `ways_back` of each.

    That is the oldest. But one that names the judged change's leading channel comes first.
    """
    returns = [i for i, share in enumerate(shares) if share > FULL_RETURN]
    returns.sort(key=lambda i: judge.lead not in unreversed[i].channels)
    return next((i for i in returns if not leaves_behind(unreversed[i], judge, moment)), None)


def left_after(unreversed: tuple[Unreversed, ...], undone: int | None) -> tuple[Unreversed, ...]:
    """Drop a change that was undone, and the later ones, unless other channels lead them."""
    if undone is None:
        return unreversed
    back, later = unreversed[undone].channels, unreversed[undone + 1 :]
    others = (each for each in later if each.channels and each.channels[0] not in back)
    return (*unreversed[:undone], *others)


def leaves_behind(earlier: Unreversed, judge: Judge, moment: Moment) -> bool:
    """Tell whether another channel of an earlier change is still away, by `min_change` or more."""
    onsets = [max(i - judge.start, 0) for i in (earlier.onset, judge.alarm.onset_index)]
    for channel in set(earlier.channels) - {judge.lead}:
        if not _is_away(*_parts(judge.values[:, channel], onsets)):
            continue
        # The judge's values are residuals for a seasonal channel, which have no units.
        values = moment.history.rows["value"][: len(judge.values), channel]
        old, _, new = _parts(values, onsets)
        level, spread = median(old[-COMPARED_POINTS:]), median_spread(old[-COMPARED_POINTS:])
        least = least_change(moment.settings, level, spread)
        if abs(median(new[-CONFIRMING_POINTS:]) - level) >= least:
            return True
    return False


def _parts(values: Floats, onsets: list[int]) -> list[Floats]:
    return [part[~np.isnan(part)] for part in np.split(values, onsets)]


def _is_away(old: Floats, between: Floats, new: Floats) -> bool:
    """Tell whether a channel left its old level, and has not come most of the way back."""
    if not (len(old) and len(between) and len(new)):
        return False
    normal = median(old[-COMPARED_POINTS:])
    ends = between[:COMPARED_POINTS], between[-COMPARED_POINTS:]
    step = max((median(part) - normal for part in ends), key=abs)
    left = (median(new[-CONFIRMING_POINTS:]) - normal) * np.sign(step)
    noise = AWAY_SPREADS * median_spread(old[-USUAL_POINTS:])
    return bool(abs(step) > noise and left > max(noise, (1 - FULL_RETURN) * abs(step)))
