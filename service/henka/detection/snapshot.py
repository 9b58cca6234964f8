"""Saves a pipeline as bytes, and loads it again. `formats.snapshots` has the frame around them.

The kernels' state is stored as compressed arrays, beside a fingerprint of their layouts. State with
any other fingerprint is never read: the pipeline is rebuilt from its history and its notes.
"""

import hashlib
import io
import zlib
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from henka.detection.counters import Counters
from henka.detection.engines.engine import Engine
from henka.detection.engines.several import SeveralChannels
from henka.detection.engines.single import SingleChannel
from henka.detection.history import HISTORY, POINT, History
from henka.detection.long_history import LongHistory
from henka.detection.notes import Notes, Record
from henka.detection.pipeline import Pipeline
from henka.detection.rebuild import rebuild
from henka.detection.schedule import Schedule
from henka.formats.compression import compressed, decompressed
from henka.formats.settings import decode_settings
from henka.formats.snapshots import Sections, pack, unpack
from henka.schema.observations import Rows, unpack_rows, width_of
from henka_kernels.latent.tracker import LatentTracker
from henka_kernels.mechanisms import Trigger, Veto
from henka_kernels.order.shapes import capacity
from henka_kernels.order.state import State
from henka_kernels.runtime import storage
from henka_kernels.season.season import Season
from henka_kernels.size.departures import Channel, Progress
from henka_kernels.size.scan import Scan

# Every type in the section `state`. The enums are there because records hold their numbers.
STATE_TYPES = (Schedule, Channel, Progress, Season, LatentTracker, State, Trigger, Veto)


class _CountersRecord(Record):
    totals: list[float]
    at: list[int]
    first_rows: list[float]
    first_rates: list[float]

    @classmethod
    def of(cls, counters: Counters) -> Self:
        return cls(**{name: array.tolist() for name, array in vars(counters).items()})

    def to_counters(self) -> Counters:
        return Counters(**{name: np.array(numbers) for name, numbers in self})


class Header(Record):
    """All that a rebuild needs beside the history. A change to its fields needs a migration."""

    settings: dict[str, Any]
    channels: tuple[str, ...]
    count: int
    counters: _CountersRecord | None
    notes: Notes


class Loaded(NamedTuple):
    pipeline: Pipeline
    was_rebuilt: bool


@cache
def fingerprint() -> bytes:
    """Hash the names, types, shapes and order of all fields in the kernels' state."""
    layouts = [*map(storage.layout_of, STATE_TYPES), repr(capacity(0, 0))]
    return hashlib.sha256("\n".join(layouts).encode()).digest()[:16]


def save(pipeline: Pipeline) -> bytes:
    """Save a pipeline whole, with its history."""
    history = pipeline.history
    rows, long = history.rows.tobytes(), history.long.to_bytes()
    return pack(replace(_sections_of(pipeline), rows=rows, long_history=long))


def load(data: bytes) -> Pipeline:
    """Load what `save` wrote, in this release or an earlier one. Raises `ValueError` if damaged."""
    sections = unpack(data)
    header = _header_of(sections)
    return _load(sections, header, unpack_rows(len(header.channels), sections.rows)).pipeline


def snapshot_of(pipeline: Pipeline) -> bytes:
    """Save a pipeline for a store, which keeps the observations and the long history apart."""
    return pack(_sections_of(pipeline))


def restore(snapshot: bytes, observations: Rows, long_history: bytes) -> Loaded:
    """Load what `snapshot_of` wrote, given the observations up to it and the long history.

    Raises `ValueError` if it is damaged, or if they are too few.
    """
    sections = _with_long_history(unpack(snapshot), long_history)
    header = _header_of(sections)
    counters = header.counters.to_counters() if header.counters else None
    return _load(sections, header, _recent(observations, header.count, counters))


def restore_history(
    shed: Pipeline, snapshot: bytes, observations: Rows, long_history: bytes, journal: Rows
) -> History:
    """Rebuild the history of a shed pipeline, from its stored parts and the rows since them."""
    sections, count = _with_long_history(unpack(snapshot), long_history), shed.count - len(journal)
    record = _header_of(sections).counters if shed.counters else None
    counters = record.to_counters() if record else None
    history = _history_of(sections, count, _recent(observations, count, counters))
    return history.extended(
        counters.rates(journal, count)[0] if counters and len(journal) else journal
    )


def _with_long_history(sections: Sections, long_history: bytes) -> Sections:
    return replace(sections, long_history=sections.long_history or long_history)


def _recent(observations: Rows, count: int, counters: Counters | None) -> Rows:
    """Select the rows of a history that ends at `count`. A counter's are rates."""
    if len(rows := observations[-HISTORY:]) < min(count, HISTORY):
        raise ValueError("retained observations are missing")
    return counters.recovered(rows, count - len(rows)) if counters else rows


def _sections_of(pipeline: Pipeline) -> Sections:
    counters, history = pipeline.counters, pipeline.history
    header = Header(
        settings=vars(pipeline.settings),
        channels=pipeline.channels,
        count=pipeline.count,
        counters=_CountersRecord.of(counters.with_first_rates(history.rows)) if counters else None,
        notes=Notes.of(pipeline),
    )
    state = io.BytesIO()
    storage.write(state, pipeline.schedule)
    pipeline.scan.write(state)
    pipeline.engine.write(state)
    return Sections(
        header=zlib.compress(header.model_dump_json().encode(), 1),
        fingerprint=fingerprint(),
        state=compressed(state.getvalue()),
        earlier=history.earlier.tobytes(),
    )


def _header_of(sections: Sections) -> Header:
    try:
        return Header.model_validate_json(zlib.decompress(sections.header))
    except (zlib.error, ValueError):
        raise ValueError("the saved detector is damaged: its header cannot be read") from None


def _history_of(sections: Sections, count: int, rows: Rows) -> History:
    long = LongHistory.from_bytes(sections.long_history, width_of(rows))
    return History.of(count, rows, np.frombuffer(sections.earlier, POINT), long)


def _load(sections: Sections, header: Header, rows: Rows) -> Loaded:
    settings, channels, notes = decode_settings(header.settings), header.channels, header.notes
    history = _history_of(sections, header.count, rows)
    counters = header.counters.to_counters() if header.counters else None
    # A setting whose value this release does not know may have shaped the state otherwise.
    same_settings = all(header.settings.get(name, value) == value for name, value in settings)
    if sections.fingerprint != fingerprint() or not same_settings:
        return Loaded(rebuild(settings, channels, history, counters, notes), was_rebuilt=True)
    state = io.BytesIO(decompressed(sections.state))
    schedule = storage.read(state, Schedule)
    scan = Scan.read(state, len(channels) or 1)
    engine: Engine = (
        SeveralChannels.read(state, channels, settings)
        if channels
        else SingleChannel.read(state, settings)
    )
    pipeline = Pipeline(
        settings,
        channels,
        history=history,
        counters=counters,
        schedule=schedule,
        scan=scan,
        engine=engine,
        published=notes.published,
    )
    return Loaded(pipeline, was_rebuilt=False)
