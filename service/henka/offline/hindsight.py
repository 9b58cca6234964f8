"""Adds to a detector's alarms what shows only once a series has ended.

A live detector holds a departure until it has lasted, and judges its first rows by very few.
"""

from collections.abc import Iterator, Sequence
from statistics import NormalDist

from henka.detection.pipeline import Pipeline
from henka.offline.channel import Channel, as_unconfirmed
from henka.offline.steps import AFTER_POINTS, MIN_POINTS
from henka.schema.alarms import Alarm, by_severity, last_revisions
from henka_kernels.findings import CONFIRMING_POINTS

RECENT_ROWS = 1024  # by which the last rows are judged


def with_last_rows(events: list[Alarm], detector: Pipeline) -> list[Alarm]:
    """Mark a spike that has yet to end or last, or else add a departure that is as large."""
    if (marked := _with_open_spike_marked(events, detector)) is not None:
        return marked
    alarms, least = last_revisions(events), detector.budget.size
    first = max([detector.count - CONFIRMING_POINTS, *(each.detected_index for each in alarms)]) + 1
    found = [
        alarm
        for channel in _channels(detector, RECENT_ROWS)
        for alarm in channel.new_alarms(alarms, first, least, least)
    ]
    return events + _largest_at_each_onset(found)


def reviewed(events: list[Alarm], detector: Pipeline, with_last_rows: bool) -> list[Alarm]:
    """Judge a benchmark's runs again: drop false alarms, redate steps, and add missed ones.

    A step must be rarer than a false alarm. The last rows are judged only once, and so need less.
    """
    events = _with_open_spike_marked(events, detector) or events
    channels = list(_channels(detector, detector.history.held))
    every = detector.budget.every * max(len(channels), 1)
    least, least_at_end = (
        -NormalDist().inv_cdf(min(n / every, 0.01) / 2) for n in (1, AFTER_POINTS)
    )
    for channel in channels * (not detector.channels):
        refuted = channel.refuted(last_revisions(events), least)
        events = [each for each in events if not {each.id, each.reverses} & refuted]
        events += channel.redated(last_revisions(events), least)
    alarms = last_revisions(events)
    found = [a for each in channels for a in each.new_alarms(alarms, 0, least, least_at_end)]
    found = [each for each in found if with_last_rows or not each.unconfirmed]
    events += _largest_at_each_onset(found)
    return sorted(events, key=lambda each: each.revised_index)


def _with_open_spike_marked(events: list[Alarm], detector: Pipeline) -> list[Alarm] | None:
    """Mark the spike that has yet to end or last as unconfirmed. Return None if there is none."""
    if not ((spike := detector.published.spike) and spike.is_open):
        return None
    return [as_unconfirmed(each) if each == spike.alarm else each for each in events]


def _channels(detector: Pipeline, rows: int) -> Iterator[Channel]:
    channels = (Channel(detector, j, rows) for j in range(len(detector.channels) or 1))
    return (each for each in channels if len(each.indices) >= MIN_POINTS)


def _largest_at_each_onset(alarms: Sequence[Alarm]) -> list[Alarm]:
    """Keep one alarm for a change that moved several channels: the most severe."""
    kept = {each.onset_index: each for each in reversed(by_severity(alarms))}
    return [kept[onset] for onset in sorted(kept)]
