"""Keeps one-channel detectors in arrays, so that one compiled call advances any number of them.

A pool takes only quiet rows. For any other, the detector is taken out and run as a `Pipeline`.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np

from henka.detection.arena import Arena
from henka.detection.counters import Counters
from henka.detection.engines.single import SingleChannel
from henka.detection.history import History
from henka.detection.pipeline import Pipeline
from henka.detection.recording import Recording
from henka.detection.reporting.publisher import Published
from henka.detection.schedule import Schedule
from henka.schema.observations import LARGEST_VALUE
from henka.schema.settings import Settings
from henka.schema.times import UNTIMED
from henka_kernels.mechanisms import switches
from henka_kernels.order.shapes import capacity
from henka_kernels.order.state import Scratch, State
from henka_kernels.order.tracker import Tracker
from henka_kernels.pool import SPARE, Entry, advance_quiet
from henka_kernels.runtime import records
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.season import scan as season_scan
from henka_kernels.season.choice import Axis
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.profile import Profile
from henka_kernels.season.season import Season
from henka_kernels.size.departures import Channel, Progress
from henka_kernels.size.scan import Scan

FIRST_SLOT = SPARE + 1
_SIZES = capacity(0, 0)  # of the trackers that a pool holds, which is that of the default settings
SLOT_BYTES = sum(
    records.layout_of(kind, **_SIZES).itemsize
    for kind in (Entry, Channel, Progress, season_scan.Scan, State)
)


@dataclass(frozen=True, slots=True)
class Remainder:
    """The parts of a pooled detector that quiet rows neither read nor change."""

    settings: Settings
    history: History  # as when it was pooled
    schedule: Schedule
    season: Season  # without its pattern
    is_noiseless: bool  # the pattern's
    published: bytes  # as JSON, which takes a tenth of the memory
    recording: Recording | None  # without its codes


def can_pool(pipeline: Pipeline) -> bool:
    """Tell whether a detector fits in a slot, and has no departure open."""
    settings = pipeline.settings
    return (
        not (pipeline.channels or pipeline.scan.open_points)
        and pipeline.history.held > 0
        and capacity(settings.max_order, settings.frontier_size) == _SIZES
    )


def table_length(pipeline: Pipeline) -> int:
    """Count the numbers in its pattern's shape and scale."""
    pattern = pipeline.engine.patterns[0]
    return len(pattern.profile.shape) + len(pattern.profile.scale) if pattern else 0


class Pool:
    """The arrays for `size` detectors, in slots from `FIRST_SLOT` on, and for their patterns.

    They take memory only as they are used. Each slot can record `recorded_rows` rows.
    """

    def __init__(self, size: int, table_cells: int, recorded_rows: int = 0) -> None:
        count = FIRST_SLOT + size
        self.entries = records.zeroed_array(Entry, count)
        self.scans = records.zeroed_array(season_scan.Scan, count)
        self.states = records.zeroed_array(State, count, **_SIZES)
        self._channels = records.zeroed_array(Channel, count)
        self._progresses = records.zeroed_array(Progress, count)
        self._codes = np.zeros((count, recorded_rows, 2), np.uint8)
        self.tables = Arena(table_cells)
        self._scratches = records.zeroed_array(Scratch, 1, **_SIZES)

    def advance(self, slots: Integers, ends: Integers, cells: Floats) -> None:
        """Give detectors their rows, or decline them. `advance_quiet` explains the arguments."""
        advance_quiet(
            self.entries,
            self._channels,
            self._progresses,
            self.scans,
            self.tables.array,
            self.states,
            self._scratches,
            self._codes,
            switches(),
            slots,
            ends,
            cells,
        )

    def put(self, slot: int, pipeline: Pipeline, stop: int = sys.maxsize) -> Remainder:
        """Copy in a detector that passes `can_pool`. It will stay below the count `stop`."""
        engine, entry = pipeline.engine, self.entries[slot]
        assert isinstance(engine, SingleChannel)
        records.copy_into(self._channels, slot, records.array_memory(pipeline.scan.channels))
        records.copy_into(self._progresses, slot, records.memory(pipeline.scan.progress))
        records.copy_into(self.states, slot, records.memory(engine.tracker.state))
        _fill_entry(entry, pipeline, stop)
        if recording := pipeline.recording:
            self._codes[slot, : len(recording.table)] = recording.table
            entry.first_recorded = recording.start
            entry.stop = min(entry.stop, recording.start + self._codes.shape[1])
        (season,) = engine.seasons
        if pattern := season.pattern:
            self._put_pattern(slot, pattern)
        return Remainder(
            pipeline.settings,
            pipeline.history,
            pipeline.schedule,
            season=replace(season, pattern=None),
            is_noiseless=bool(pattern and pattern.is_noiseless),
            published=pipeline.published.model_dump_json(exclude_defaults=True).encode(),
            recording=recording and replace(recording, codes=b""),
        )

    def take(self, slot: int, rest: Remainder) -> Pipeline:
        """Copy a detector out. A pool keeps no rows, so its history is shed."""
        entry, settings = self.entries[slot], rest.settings
        pattern = self._take_pattern(slot, rest.is_noiseless) if entry.shape_bins else None
        state = records.copy_from(self.states, slot)
        counters = None
        if entry.is_counter:
            totals, at = entry.last_total.copy(), entry.last_tick.copy()
            counters = replace(Counters.new(1), totals=totals, at=at)
        codes = self._codes[slot, : entry.count - entry.first_recorded].tobytes()
        return Pipeline(
            settings,
            channels=(),
            history=rest.history.shed_at(int(entry.count), int(entry.newest_time)),
            counters=counters,
            schedule=rest.schedule,
            scan=Scan(
                records.copy_array(self._channels[slot : slot + 1]),
                records.copy_from(self._progresses, slot),
            ),
            engine=SingleChannel(
                (replace(rest.season, pattern=pattern),),
                Tracker(settings.max_order, settings.frontier_size, state),
            ),
            published=Published.model_validate_json(rest.published),
            recording=rest.recording and replace(rest.recording, codes=codes),
        )

    def release(self, slot: int) -> None:
        """Give up a slot's table, before another detector is put there."""
        if (entry := self.entries[slot]).shape_bins:
            self.tables.release(int(entry.table_start), int(entry.shape_bins + entry.scale_bins))

    def _put_pattern(self, slot: int, pattern: Pattern) -> None:
        entry, profile = self.entries[slot], pattern.profile
        records.copy_into(self.scans, slot, records.memory(pattern.scan))
        table = np.concatenate([profile.shape, profile.scale])
        entry.table_start = start = self.tables.allocate(len(table))
        self.tables.array[start : start + len(table)] = table
        entry.shape_bins, entry.scale_bins = len(profile.shape), len(profile.scale)
        entry.slack_bins, entry.axis = profile.slack_bins, pattern.axis.value
        entry.period, entry.origin = profile.period, profile.origin
        entry.centre, entry.unit = profile.centre, profile.unit

    def _take_pattern(self, slot: int, is_noiseless: bool) -> Pattern:
        entry = self.entries[slot]
        table = self.tables.array[entry.table_start :]
        profile = Profile(
            float(entry.period),
            float(entry.origin),
            float(entry.centre),
            float(entry.unit),
            shape=table[: entry.shape_bins].copy(),
            scale=table[entry.shape_bins :][: entry.scale_bins].copy(),
            slack_bins=int(entry.slack_bins),
        )
        return Pattern(Axis(entry.axis), profile, records.copy_from(self.scans, slot), is_noiseless)


def _fill_entry(entry: Entry, pipeline: Pipeline, stop: int) -> None:
    """Write all but the pattern's fields, with the arguments that `Pipeline` gives the kernels."""
    budget, pace, counters = pipeline.budget, pipeline.schedule.pace, pipeline.counters
    entry.count, entry.newest_time = pipeline.count, pipeline.history.newest_time
    entry.stop = min(stop, pipeline.next_due())
    entry.is_timed = pipeline.history.newest_time != UNTIMED
    entry.is_counter, entry.largest_rate = counters is not None, LARGEST_VALUE
    if counters:
        entry.last_total, entry.last_tick = counters.totals, counters.at
    entry.mean_interval, entry.grid_interval = pace.mean, pace.interval
    entry.max_order, entry.slots = pipeline.settings.max_order, pipeline.settings.frontier_size
    entry.odds, entry.test_weight, entry.min_jump_sigmas = budget.tracker
    entry.min_size, entry.min_strength, entry.shape_bins = budget.min_size(), budget.season(), 0
