"""Finds the part of a request that the stream already holds, which makes a retry harmless."""

from dataclasses import dataclass, field

import numpy as np

from henka.ingest.intake import Read
from henka.schema.alarms import Alarm
from henka.schema.errors import ConflictError
from henka.schema.matching import as_bytes, find_repeat
from henka.schema.observations import Rows, first_step_back
from henka.schema.times import UNTIMED, to_datetime
from henka.streams.head import Progress
from henka.streams.retained import Retained


@dataclass(frozen=True)
class Overlap:
    """How many leading rows are repeats, and the events that they led to the first time."""

    length: int = 0
    events: list[Alarm] = field(default_factory=list)


def only_appends(progress: Progress, rows: Rows, start_index: int | None) -> bool:
    """Tell whether the head alone shows that every row is new and in order."""
    if first_step_back(rows) is not None:
        return False
    first: int = rows["time"].item(0)
    if progress.count and (first == UNTIMED) != (progress.newest_time == UNTIMED):
        return False
    if start_index is not None:
        return start_index == progress.count and first >= progress.newest_time
    return first == UNTIMED or first > progress.newest_time


async def find_overlap(
    progress: Progress, rows: Rows, start_index: int | None, read: Read
) -> Overlap:
    """Find the leading rows that repeat retained ones. Raise `ConflictError` on a contradiction."""
    if (position := first_step_back(rows)) is not None:
        raise _conflict(progress, f"timestamps.{position} is earlier than the time before it")
    if start_index is None:
        overlap = await _by_time(progress, rows, read)
    else:
        overlap = await _by_index(progress, rows, start_index, read)
    if overlap.length < len(rows) and rows["time"][overlap.length] < progress.newest_time:
        raise _conflict(
            progress,
            f"timestamps.{overlap.length} goes back before the stream's newest time, "
            "and the request differs from the retained observations from there on",
        )
    return overlap


def check_own(progress: Progress, producer: str, start: int, length: int) -> None:
    """Refuse untimed repeats that this producer did not write: another's may be equal by chance."""
    first, stop = progress.producers.get(producer, (0, 0))
    if length and progress.newest_time == UNTIMED and not first <= start <= stop - length:
        raise _conflict(progress, f"another producer has written at or after start_index {start}")


async def _by_index(progress: Progress, rows: Rows, start: int, read: Read) -> Overlap:
    if start > progress.count:
        raise _conflict(progress, f"start_index {start} is beyond the count, {progress.count}")
    length = min(progress.count - start, len(rows))
    if not length:
        return Overlap()
    retained = await read(start, length)
    if retained.start > start:
        raise _conflict(
            progress,
            f"start_index {start} is too old to compare: "
            f"the retained observations begin at {retained.start}",
        )
    differs = as_bytes(retained.between(start, start + length)) != as_bytes(rows[:length])
    if differs.any():
        position = int(np.argmax(differs))
        raise _conflict(
            progress,
            f"values.{position} differs in value or time from the stream's "
            f"observation {start + position}, where start_index puts it",
        )
    return Overlap(length, retained.events(start, start + length))


async def retained_since(progress: Progress, first: int, expected: int, read: Read) -> Retained:
    """Read the retained rows back to before the time `first`. `expected` guesses how many."""
    reach = expected + 1
    while True:
        start = max(progress.count - reach, 0)
        retained = await read(start, reach)
        if retained.rows["time"][0] < first or retained.start == 0 or retained.start > start:
            return retained
        reach *= 16


async def _by_time(progress: Progress, rows: Rows, read: Read) -> Overlap:
    first = rows["time"][0]
    retained = await retained_since(progress, first, len(rows), read)
    if first < retained.rows["time"][0] and retained.start > 0:
        raise _conflict(progress, "timestamps.0 is too old to compare with the retained times")
    at, length = find_repeat(rows, retained.rows)
    return Overlap(length, retained.events(retained.start + at, retained.start + at + length))


def _conflict(progress: Progress, reason: str) -> ConflictError:
    return ConflictError(reason, progress.count, to_datetime(progress.newest_time))
