"""Tells which earlier change a move undoes, and which changes are then still to be undone."""

from dataclasses import replace
from functools import partial

import numpy as np

from henka.detection.engines.vetoes import SAME_STEP_ROWS
from henka.detection.history import HISTORY
from henka.detection.reporting.gate import least_change
from henka.detection.reporting.judgement import COMPARED_POINTS, FULL_RETURN, USUAL_POINTS, Judge
from henka.detection.reporting.moment import Moment
from henka.detection.reporting.ramps import levels_off
from henka.detection.reporting.report import Report, Unreversed
from henka.schema.alarms import reversed_ids
from henka_kernels.findings import CONFIRMING_POINTS
from henka_kernels.robust import median, median_spread
from henka_kernels.runtime.records import Floats

RECENT_ROWS = 512
AWAY_SPREADS = 1.5  # the median of five values of noise seldom strays so far


def ways_back(judge: Judge, unreversed: tuple[Unreversed, ...]) -> list[float]:
    """Measure how far the judged change undoes each of the earlier ones.

    A state that has lasted far longer than all before it is the normal one by now. And a move
    part of the way back counts only while the earlier change is recent, unless it goes most of the
    way. A share of exactly `FULL_RETURN` says that it does, and yet is no full return.
    """
    shares = []
    for earlier in unreversed:
        lasted = judge.alarm.onset_index - earlier.onset
        is_open = lasted <= min(max(2 * earlier.onset, RECENT_ROWS), HISTORY)
        share = _way_back(judge, earlier) if is_open else 0.0
        shares.append(share if share >= FULL_RETURN or lasted <= RECENT_ROWS else 0.0)
    return shares


def _way_back(judge: Judge, earlier: Unreversed) -> float:
    """Measure the way back from one change. Only its level's return can undo a step in full.

    A ramp's end looks like a return of the old noise and dynamics, so there only levels count.
    """
    delay = max(earlier.ramp, SAME_STEP_ROWS * (judge.lead in earlier.channels[1:]))
    measure = partial(judge.way_back, earlier.onset, earlier.returned, delay)
    share = measure(by_level=earlier.ramp > 0)
    if share > FULL_RETURN and earlier.is_step and measure(by_level=True) <= FULL_RETURN:
        return FULL_RETURN
    return share


def ends_ramp(judge: Judge, unreversed: tuple[Unreversed, ...]) -> bool:
    """Tell whether the judged change is only the end of the last one's ramp, which has paged."""
    alarm = judge.alarm
    is_quieter = alarm.kind == "variance" and alarm.direction == "down"
    may_be_end = is_quieter or alarm.kind in ("trend", "dynamics")
    if not (may_be_end and unreversed and unreversed[-1].is_notable):
        return False
    start, end = (each - judge.start for each in (unreversed[-1].onset, alarm.onset_index))
    return levels_off(judge.values, start, end, judge.lead)


def undone_among(
    unreversed: tuple[Unreversed, ...], shares: list[float], judge: Judge, moment: Moment
) -> list[int]:
    """List the positions of the changes that are fully undone, given the `ways_back` of each.

    If any of them names the judged change's leading channel, only those count.
    """
    undone = [
        i
        for i, share in enumerate(shares)
        if share > FULL_RETURN and not leaves_behind(unreversed[i], judge, moment)
    ]
    return [i for i in undone if judge.lead in unreversed[i].channels] or undone


def ended_by_return(unreversed: tuple[Unreversed, ...], undone: list[int]) -> list[str]:
    """List the ids of the changes that a return ends, given the positions of those it undoes.

    The stream was normal just before the newest of those. So any from long before had ended
    unnoticed, and is left out. The newest notable one comes first, and changes on top come last.
    """
    if not undone:
        return []
    since = unreversed[undone[-1]].onset - RECENT_ROWS
    recent = [unreversed[i] for i in undone if unreversed[i].onset >= since]
    on_top = [
        each
        for each in unreversed
        if each.is_notable
        and each not in recent
        and each.onset > recent[0].onset
        and set(each.channels) <= set(recent[0].channels)
    ]
    ended = sorted(recent, key=lambda each: (not each.is_notable, -each.onset)) + on_top
    return [each.id for each in ended if each.id]


def ended_steps(unreversed: tuple[Unreversed, ...], judge: Judge, moment: Moment) -> list[str]:
    """In a stream of several channels, list the ids of the steps whose channels are all back."""
    ids = []
    for earlier in unreversed:
        if not (earlier.id and earlier.channels):
            continue
        lead = earlier.channels[0]
        left = _distance_left(judge.offsets_of(lead), earlier, judge)
        is_back = left is not None and abs(left) <= 1
        if is_back and not leaves_behind(earlier, replace(judge, lead=lead), moment):
            ids.append(earlier.id)
    return ids


def still_unreversed(last: Report) -> tuple[Unreversed, ...]:
    """List the changes before the `last` one that a later move may yet go back on.

    The one that it undid is dropped, and so are later ones, unless other channels lead them. One
    that only ended with it loses its id, but stays, since a trigger may still report that return.
    """
    ended = reversed_ids(last.alarm)
    changes = tuple(
        each.model_copy(update={"id": None}) if each.id in ended else each
        for each in last.unreversed
    )
    if last.undone is None:
        return changes
    back, later = changes[last.undone].channels, changes[last.undone + 1 :]
    others = (each for each in later if each.channels and each.channels[0] not in back)
    return (*changes[: last.undone], *others)


def leaves_behind(earlier: Unreversed, judge: Judge, moment: Moment) -> bool:
    """Tell whether another channel of an earlier change is still away, by `min_change` or more."""
    for channel in set(earlier.channels) - {judge.lead}:
        if (_distance_left(judge.offsets_of(channel), earlier, judge) or 0.0) <= 1:
            continue
        # A share in `min_change` is one of the level, which a seasonal channel's offsets lack.
        values = moment.history.rows["value"][: len(judge.values), channel]
        old, _, new = _parts(values, earlier, judge)
        level, spread = median(old[-COMPARED_POINTS:]), median_spread(old[-COMPARED_POINTS:])
        least = least_change(moment.settings, level, spread)
        if abs(median(new[-CONFIRMING_POINTS:]) - level) >= least:
            return True
    return False


def _parts(values: Floats, earlier: Unreversed, judge: Judge) -> list[Floats]:
    """Split a channel's values at an earlier onset and at the judged one, without missing ones."""
    onsets = [max(i - judge.start, 0) for i in (earlier.onset, judge.alarm.onset_index)]
    return [part[~np.isnan(part)] for part in np.split(values, onsets)]


def _distance_left(values: Floats, earlier: Unreversed, judge: Judge) -> float | None:
    """Measure how far a channel now is from its level before a change, or None if it never left.

    The unit is the distance within which it counts as back. Beyond its old level, it is negative.
    """
    old, between, new = _parts(values, earlier, judge)
    if not (len(old) and len(between) and len(new)):
        return None
    normal = median(old[-COMPARED_POINTS:])
    ends = between[:COMPARED_POINTS], between[-COMPARED_POINTS:]
    step = max((median(part) - normal for part in ends), key=abs)
    left = (median(new[-CONFIRMING_POINTS:]) - normal) * np.sign(step)
    noise = AWAY_SPREADS * median_spread(old[-USUAL_POINTS:])
    return left / max(noise, (1 - FULL_RETURN) * abs(step)) if abs(step) > noise else None
