"""The compiled steps before and after a pool's detectors read a batch of appends.

In each, `slots` (k,) gives every stream's slot or DECLINED, `terms` (k,) its `TERMS`, `ends` (k,)
where its rows stop, and `times` and `values` (n,) all the rows.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from henka.ingest.appends import AHEAD_SECONDS, ANY_INDEX, MAX_ROWS, NOBODY, PASSED_OVER
from henka.schema.times import UNTIMED
from henka.store.protocol import EXTENSION
from henka.streams.patches import PATCH
from henka_kernels.order.state import State
from henka_kernels.order.tracker import can_alarm
from henka_kernels.pool import DECLINED, Entry
from henka_kernels.rhythm import Steps, failover_seconds, gap_seconds, learn_rhythm, learn_step
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Floats, Integers
from henka_kernels.season.scan import Scan

Records = NDArray[Any]

# The store's `EXTENSION`, in types that compiled code can write.
EXTENSION_FIELDS = np.dtype([("expected", "<u8", 2), *EXTENSION.descr[1:3], ("patch", PATCH)])
# What a pooled stream has beside its detector. Only the first four fields change.
HEAD = np.dtype(
    [
        ("token", "<u8", 2),
        ("journal_bytes", "<i8"),
        ("patch", PATCH),
        ("batch", "<i8"),  # the number of the last batch that named it
        ("producer", "<i8"),  # in an untimed stream, the key of the one that wrote its last rows
        ("defaults", "<i8"),  # the `key_of_defaults` of the settings that rules gave it
        ("replica", "<i8"),  # the key of the one that its series is taken from
        ("expires", "<i8"),
        ("young_until_count", "<i8"),
        ("young_until_time", "<i8"),
    ]
)


@entry_point
def admit(
    heads: Records,
    entries: Sequence[Entry],
    slots: Integers,
    terms: Records,
    times: Integers,
    values: Floats,
    batch: int,
    now: float,
    patches: Records,
) -> Integers:
    """Decline each append that needs more than the head to judge. Return the `ends`.

    A second append to the same stream is declined too, since the store takes each name once.
    `patches` (k,) get the count PASSED_OVER for rows from a replica that stands by.
    """
    ends, end = np.empty(len(slots), np.int64), 0
    for i in range(len(slots)):
        start, end = end, end + terms[i].rows
        ends[i], slot = end, slots[i]
        if slot == DECLINED:
            continue
        head, own_times = heads[slot], times[start:end]
        if _stands_by(head, terms[i], own_times):
            slots[i], patches[i].count = DECLINED, PASSED_OVER
            continue
        follows = head.batch != batch and 0 < end - start <= MAX_ROWS
        if follows and terms[i].defaults == NOBODY:
            follows = _post_follows(head, terms[i], own_times)
        elif follows:
            follows = _series_follows(head, terms[i], own_times, now)
            follows &= not _counter_falls(entries[slot], values[start:end])
        head.batch, slots[i] = batch, slot if follows else DECLINED
    return ends


@kernel
def _post_follows(head: Any, terms: Any, times: Integers) -> bool:
    """Tell whether a post's rows are all new and in order, and change nothing else."""
    newest = head.patch.newest_time
    if head.expires or (terms.start_index != ANY_INDEX and terms.start_index != head.patch.count):
        return False
    if newest == UNTIMED or times[0] == UNTIMED:
        return bool(newest == times[0] and terms.producer == head.producer)
    for t in range(1, len(times)):
        if times[t] < times[t - 1]:
            return False
    return bool(times[0] >= newest + (terms.start_index == ANY_INDEX))


@kernel
def _series_follows(head: Any, terms: Any, times: Integers, now: float) -> bool:
    """Tell whether a series' samples are all new, in order and without a gap, under its rules."""
    patch, before = head.patch, head.patch.newest_time
    if terms.defaults != head.defaults or terms.replica != head.replica:
        return False
    gap = gap_seconds(_steps_of(patch), patch.count)
    if terms.reset_time > before or (gap == math.inf and times[-1] / 1e6 > now + AHEAD_SECONDS):
        return False
    for time in times:
        if not 0 < time - before <= 1e6 * gap:
            return False
        before = time
    return True


@kernel
def _stands_by(head: Any, terms: Any, times: Integers) -> bool:
    """Tell whether samples are from another replica than the one that a series keeps up with."""
    patch = head.patch
    if terms.replica == NOBODY or head.replica == NOBODY or terms.replica == head.replica:
        return False
    limit = patch.newest_time + 1e6 * failover_seconds(_steps_of(patch))
    return bool(len(times) > 0 and not patch.has_ended and times.max() <= limit)


@kernel
def _counter_falls(entry: Entry, values: Floats) -> bool:
    """Tell whether a counter's total falls, which may show that it is no counter."""
    total = entry.last_total[0]
    for value in values if entry.is_counter else values[:0]:
        if value < total:
            return True
        total = total if math.isnan(value) else value
    return False


@kernel
def _steps_of(patch: Any) -> Steps:
    return np.float64(patch.longest_step), np.float64(patch.second_step)


@entry_point
def conclude(
    heads: Records,
    entries: Sequence[Entry],
    states: Sequence[State],
    scans: Sequence[Scan],
    slots: Integers,
    terms: Records,
    times: Integers,
    ends: Integers,
    token: NDArray[np.uint64],
    now: float,
    extensions: Records,
    patches: Records,
) -> None:
    """Move on the heads whose detectors took their rows, and write their `extensions` (k,).

    `patches` is a view of that field of them, since numba cannot assign to a nested record.
    """
    for i in range(len(slots)):
        slot = slots[i]
        if slot == DECLINED:
            continue
        head, extension, rows = heads[slot], extensions[i], terms[i].rows
        _note_arrival(head.patch, times[ends[i] - rows : ends[i]], now, terms[i].backfill != 0)
        _note_readings(head, entries[slot], states[slot], scans[slot])
        extension.held, extension.added, patches[i] = head.journal_bytes, 16 * rows, head.patch
        head.journal_bytes += extension.added
        for half in range(2):
            extension.expected[half], head.token[half] = head.token[half], token[half]


@kernel
def _note_arrival(patch: Any, times: Integers, now: float, backfill: bool) -> None:
    steps, step, previous = _steps_of(patch), 0.0, patch.newest_time
    for time in times if previous != UNTIMED else times[:0]:
        step, previous = (time - previous) / 1e6, time
        steps = learn_step(steps, step)
    patch.longest_step, patch.second_step = steps
    before = np.float64(patch.longest_wait), np.float64(patch.second_wait), patch.beats
    after = learn_rhythm(before, now - patch.arrived, step, len(times), backfill)
    patch.longest_wait, patch.second_wait, patch.beats = after
    patch.count, patch.newest_time = patch.count + len(times), times[-1]
    patch.arrived, patch.has_ended = now, backfill


@kernel
def _note_readings(head: Any, entry: Entry, state: State, scan: Scan) -> None:
    patch = head.patch
    patch.warming, patch.order = not can_alarm(state.observed), state.order
    patch.young = patch.count < head.young_until_count or patch.newest_time < head.young_until_time
    patch.is_seasonal, patch.credits = entry.shape_bins > 0, head.producer != NOBODY
    patch.evidence = scan.strength if patch.is_seasonal else state.evidence
