"""Relearns a detector's state from what is retained of its stream, without raising any alarm.

That is needed when saved state is of another format or damaged, and when a setting changes the
state's structure. A stream that is retained from its first observation is replayed whole, which
gives the state of an unbroken run. For an older one, only the last rows are replayed. Its seasons
are fitted, at the periods that its notes give, to the recent rows and the long history.
"""

import copy
import math
from dataclasses import replace

from henka.detection.counters import Counters
from henka.detection.history import History
from henka.detection.long_history import LongHistory
from henka.detection.notes import Notes
from henka.detection.pipeline import Pipeline
from henka.detection.reporting.gate import Gate
from henka.detection.reporting.publisher import Published
from henka.detection.reporting.report import Report
from henka.schema.alarms import Alarm
from henka.schema.batch import Channels
from henka.schema.observations import Rows, is_timed
from henka.schema.settings import Settings
from henka_kernels.season.pace import Pace

REPLAYED_ROWS = 2048  # four times the longest window of any trigger


def rebuild(
    settings: Settings,
    channels: Channels,
    history: History,
    counters: Counters | None,
    notes: Notes,
) -> Pipeline:
    """Relearn the state at the end of a history. The latest alarm keeps its pending revisits."""
    skipped = max(history.held - REPLAYED_ROWS, 0) if history.start else 0
    pipeline = Pipeline.new(settings, channels, history.start + skipped)
    if skipped:
        _start_within(pipeline, history, notes)
    last_alarm = notes.published.report.alarm if notes.published.report else None
    pipeline = _replay(pipeline, history.rows[skipped:], last_alarm)
    pipeline.history, pipeline.counters = history, counters
    if skipped and notes.seasons:
        pipeline.refit_seasons([each.known_before(history.end, math.inf) for each in notes.seasons])
        # Or the streams of a fleet that were rebuilt together would from then on refit together.
        pipeline.schedule = replace(pipeline.schedule, due=notes.next_refit)
    pipeline.published = notes.published
    spike = notes.published.spike
    if spike and spike.is_open and not pipeline.scan.open_points:  # nothing could end it
        pipeline.published = notes.published.model_copy(update={"spike": None})
    return pipeline


def restructure(old: Pipeline, settings: Settings, start: int, rows: Rows) -> Pipeline:
    """Relearn under settings of another structure, from observations that begin at index `start`.

    The latest alarm gets no more revisions, since they would rest on another model.
    """
    notes = Notes.of(old)
    notes, long = notes.model_copy(update={"published": old.published.closed()}), old.history.long
    if (settings.period, settings.counter) != (old.settings.period, old.settings.counter):
        notes = notes.model_copy(update={"seasons": []})
    if settings.counter != old.settings.counter:  # means of totals are no means of rates
        long = LongHistory.empty(len(long.means))
    return _from_observations(settings, old.channels, start, rows, long, notes)


def restart(old: Pipeline) -> Pipeline:
    """Begin anew at the same count, with no history. The latest alarm gets no more revisions."""
    pipeline = Pipeline.new(old.settings, old.channels, old.count)
    pipeline.published = old.published.closed().model_copy(update={"spike": None})
    return pipeline


def recover(
    settings: Settings,
    channels: Channels,
    start: int,
    rows: Rows,
    long: LongHistory,
    last_alarm: Alarm | None,
    published_onset: int,
) -> Pipeline:
    """Relearn without any snapshot, from observations that begin at index `start`."""
    # A server's alarm has the stream's id before its own, which is its index.
    own = last_alarm and last_alarm.model_copy(update={"id": str(last_alarm.detected_index)})
    gate = Gate(published_onset=published_onset, severity=own.severity if own else "info")
    notes = Notes(published=Published(report=Report.closed(own) if own else None, gate=gate))
    return _from_observations(settings, channels, start, rows, long, notes)


def _from_observations(
    settings: Settings, channels: Channels, start: int, rows: Rows, long: LongHistory, notes: Notes
) -> Pipeline:
    counters = Counters.new(len(channels) or 1) if settings.counter else None
    if counters and len(rows):
        rows, counters = counters.rates(rows, start)
    history = History.empty(len(channels), start).extended(rows)
    if history.start and is_timed(rows) and Pace.of(history.rows["time"]).is_fast:
        long = long.extended(rows, history.end)  # a store may retain more rows than a history
    return rebuild(settings, channels, history.with_long(long), counters, notes)


def _start_within(pipeline: Pipeline, history: History, notes: Notes) -> None:
    """Give a new pipeline the part of the history before its first row, and fit its seasons."""
    index = pipeline.count
    rows, time = history.rows[: index - history.start], history.time_at(index)
    pipeline.history = History.of(index, rows, history.earlier, history.long.before(time))
    if is_timed(rows):
        pipeline.schedule = pipeline.schedule.with_pace_of(pipeline.history)
    interval = pipeline.schedule.pace.mean
    pipeline.scan.replay(rows["value"], rows["time"], interval, pipeline.budget.size)
    # The long history spans more than any cycle that a stream can be too young to know.
    pipeline.schedule = replace(pipeline.schedule, born=history.long.first_time)
    if notes.seasons:
        pipeline.refit_seasons([each.known_before(index, time) for each in notes.seasons])
        pipeline.schedule = replace(pipeline.schedule, due=notes.next_refit)
    else:
        pipeline.refit_seasons(search_all=True)


def _replay(pipeline: Pipeline, rows: Rows, last_alarm: Alarm | None) -> Pipeline:
    """Run rows through a pipeline, in such a way that it repeats no alarm and swallows none.

    It must start a regime at the stream's last alarm, even if it would not have raised that. A
    change that it finds in the very last rows, and that was not reported, is left to be raised.
    """
    start = pipeline.count
    reported = max(last_alarm.detected_index + 1 - start, 0) if last_alarm else 0
    pipeline.run(rows[:reported])
    if last_alarm:
        _catch_up_with(pipeline, last_alarm, is_replayed=reported > 0)
    settled = max(len(rows) - pipeline.engine.pending_rows, reported)
    pipeline.run(rows[reported:settled])
    cautious = copy.copy(pipeline)
    pipeline.run(rows[settled:])
    if _last_change(pipeline) < start + settled:
        return pipeline
    cautious.run(rows[settled:], may_alarm=False)
    return cautious


def _catch_up_with(pipeline: Pipeline, alarm: Alarm, is_replayed: bool) -> None:
    """Make a pipeline know of an alarm, unless its replay has just raised the same one."""
    own = _last_change(pipeline)
    if own == alarm.detected_index:
        return
    if is_replayed and own < alarm.onset_index:
        pipeline.engine.start_regime(pipeline.history, alarm.onset_index)
        pipeline.refit_soon()
    pipeline.engine.mark_reported(alarm.detected_index)
    pipeline.published = Published(report=Report.closed(alarm))


def _last_change(pipeline: Pipeline) -> int:
    """Give the index at which a pipeline found its latest change, or -1."""
    report = pipeline.published.report
    return report.alarm.detected_index if report else -1
