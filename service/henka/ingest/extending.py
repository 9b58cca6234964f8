"""The compiled steps before and after a pool's detectors read a batch of appends.

In each, `slots` (k,) gives every stream's slot or DECLINED, `terms` (k,) its `TERMS`, `ends` (k,)
where its rows stop, and `times` (n,) the times of all rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from henka.ingest.appends import ANY_INDEX, MAX_ROWS, NOBODY
from henka.schema.times import UNTIMED
from henka.store.protocol import EXTENSION
from henka.streams.patches import PATCH
from henka_kernels.order.state import State
from henka_kernels.order.tracker import can_alarm
from henka_kernels.pool import DECLINED, Entry
from henka_kernels.rhythm import learn_rhythm
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.records import Integers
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
        ("expires", "<i8"),
        ("young_until_count", "<i8"),
        ("young_until_time", "<i8"),
    ]
)


@entry_point
def admit(heads: Records, slots: Integers, terms: Records, times: Integers, batch: int) -> Integers:
    """Decline each append that needs more than the head to judge. Return the `ends`.

    A second append to the same stream is declined too, since the store takes each name once.
    """
    ends, end = np.empty(len(slots), np.int64), 0
    for i in range(len(slots)):
        start, end = end, end + terms[i].rows
        ends[i] = end
        if slots[i] != DECLINED:
            head = heads[slots[i]]
            if head.batch == batch or not _follows(head, terms[i], times[start:end]):
                slots[i] = DECLINED
            head.batch = batch
    return ends


@kernel
def _follows(head: Any, terms: Any, times: Integers) -> bool:
    """Tell whether rows are all new and in order, and change nothing else about their stream."""
    if not 0 < len(times) <= MAX_ROWS:
        return False
    is_series, newest = terms.defaults != NOBODY, head.patch.newest_time
    if terms.defaults != head.defaults if is_series else head.expires:
        return False
    if terms.start_index != ANY_INDEX and terms.start_index != head.patch.count:
        return False
    if newest == UNTIMED or times[0] == UNTIMED:
        return bool(newest == times[0] and terms.producer == head.producer)
    for t in range(1, len(times)):
        if times[t] < times[t - 1] + is_series:  # a series has one sample at each time
            return False
    return bool(times[0] >= newest + (terms.start_index == ANY_INDEX))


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
    previous = times[-2] if len(times) > 1 else patch.newest_time
    step = 0.0 if previous == UNTIMED else (times[-1] - previous) / 1e6
    before = patch.longest_wait, patch.second_wait, patch.beats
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
