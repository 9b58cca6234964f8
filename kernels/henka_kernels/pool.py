"""Advances many one-channel detectors in one call, over rows at which they have nothing to say.

Nearly all rows are such. Each part of the state is an array with a slot for each detector, and goes
through the same compiled function as a lone detector's does, so the results agree to the bit.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from henka_kernels.order import tracker
from henka_kernels.order.state import Scratch, State
from henka_kernels.rates import to_rates
from henka_kernels.readings import Codes, encode
from henka_kernels.runtime.compiled import entry_point, kernel
from henka_kernels.runtime.memory import clear_record, copy_record
from henka_kernels.runtime.records import Floats, Integers, Record, Singles, Switches
from henka_kernels.season import scan as season
from henka_kernels.season.choice import Axis
from henka_kernels.size import departures

SPARE = 0  # the slot that holds a detector's earlier state while its rows are tried
DECLINED = -1  # in place of a slot


class Entry(Record):
    """What a detector has beside its kernels' records. Only the first four fields change."""

    count: int
    newest_time: int
    last_total: Annotated[Floats, 1]  # of a counter, with its time or index
    last_tick: Annotated[Integers, 1]
    stop: int  # the count at which a refit, a revisit or a snapshot is due
    first_recorded: int  # the index of the first row among its codes
    is_timed: bool
    is_counter: bool
    largest_rate: float
    # The arguments of the scan for departures, and of the tracker
    mean_interval: float
    min_size: float
    max_order: int
    slots: int
    grid_interval: float
    odds: float
    test_weight: float
    min_jump_sigmas: float
    # The pattern's. Its shape and then its scale lie among the tables.
    table_start: int
    shape_bins: int  # 0 without a pattern
    scale_bins: int
    slack_bins: int
    axis: int
    period: float
    origin: float
    centre: float
    unit: float
    min_strength: float


@entry_point
def advance_quiet(
    entries: Sequence[Entry],
    channels: Sequence[departures.Channel],
    progresses: Sequence[departures.Progress],
    scans: Sequence[season.Scan],
    tables: Singles,
    states: Sequence[State],
    scratches: Sequence[Scratch],
    codes: Codes,
    on: Switches,
    slots: Integers,
    ends: Integers,
    cells: Floats,
) -> None:
    """Give the detector in each of `slots` (k,) its rows, if they are all quiet.

    `cells` (2 n,) holds the rows, each an int64 time and a value, and `ends` (k,) says where each
    detector's stop. If a row leads to a finding, a departure or something due, the detector stays
    as it was, and its slot is replaced by DECLINED. Slots that are DECLINED already are skipped.
    `codes` (slots, room, 2) get each row's readings, unless they have no room at all.
    """
    for i in range(len(slots)):
        slot, rows = slots[i], cells[2 * (ends[i - 1] if i else 0) : 2 * ends[i]]
        if slot == DECLINED or entries[slot].count + len(rows) // 2 >= entries[slot].stop:
            slots[i] = DECLINED
            continue
        _copy_slot(entries, channels, progresses, scans, states, slot, SPARE)
        entry, here = entries[slot], slice(slot, slot + 1)
        times, values = _take_rows(entry, rows)
        room = np.empty((3, len(times)))
        bits, unused_bits, orders = room[0], room[1], room[2]
        is_quiet = _scan_is_quiet(entry, channels[here], progresses[here], times, values)
        if is_quiet and entry.shape_bins:
            values, is_quiet = _deseason(entry, scans[here], tables, times, values, on, bits)
        readings = unused_bits if entry.shape_bins else bits, orders
        if is_quiet and _tracker_is_quiet(
            entry, states[here], scratches, times, values, on, readings
        ):
            encode(bits, orders, codes[slot, entry.count - entry.first_recorded :][: len(times)])
            entry.count, entry.newest_time = entry.count + len(times), times[-1]
        else:
            _copy_slot(entries, channels, progresses, scans, states, SPARE, slot)
            slots[i] = DECLINED


@kernel
def _copy_slot(
    entries: Sequence[Entry],
    channels: Sequence[departures.Channel],
    progresses: Sequence[departures.Progress],
    scans: Sequence[season.Scan],
    states: Sequence[State],
    source: int,
    target: int,
) -> None:
    copy_record(entries, source, target)
    copy_record(channels, source, target)
    copy_record(progresses, source, target)
    copy_record(states, source, target)
    if entries[source].shape_bins:
        copy_record(scans, source, target)


@kernel
def _take_rows(entry: Entry, rows: Floats) -> tuple[Integers, Floats]:
    """Split rows (2 n,) into times and values (n,), which for a counter are rates."""
    rows = rows.copy()
    if entry.is_counter:
        start = -1 if entry.is_timed else entry.count
        to_rates(rows, entry.last_total[:], entry.last_tick[:], start, entry.largest_rate)
    return rows.view(np.int64)[::2].copy(), rows[1::2].copy()


@kernel
def _scan_is_quiet(
    entry: Entry,
    channel: Sequence[departures.Channel],
    progress: Sequence[departures.Progress],
    times: Integers,
    values: Floats,
) -> bool:
    _, stage = departures.advance(
        channel, progress, values.reshape(-1, 1), times, entry.mean_interval, entry.min_size, True
    )
    return not stage


@kernel
def _deseason(
    entry: Entry,
    scan: Sequence[season.Scan],
    tables: Singles,
    times: Integers,
    values: Floats,
    on: Switches,
    bits: Floats,
) -> tuple[Floats, bool]:
    """Run the pattern's scan. Return its residuals (n,), and whether it raised no alarm."""
    at = np.empty(len(times))
    for t in range(len(times)):
        at[t] = entry.count + t if entry.axis == Axis.INDEX.value else times[t]
    middle = entry.table_start + entry.shape_bins
    shape, scale = tables[entry.table_start : middle], tables[middle : middle + entry.scale_bins]
    residuals, alarmed = season.advance(
        scan,
        at,
        values,
        (shape, scale, entry.slack_bins),
        (entry.period, entry.origin),
        (entry.centre, entry.unit),
        entry.axis == Axis.CELLS.value,
        entry.min_strength,
        on,
        bits,
    )
    return residuals, not alarmed


@kernel
def _tracker_is_quiet(
    entry: Entry,
    state: Sequence[State],
    scratches: Sequence[Scratch],
    times: Integers,
    values: Floats,
    on: Switches,
    readings: tuple[Floats, Floats],
) -> bool:
    """Run the tracker. A pattern's residuals come to it without times."""
    clear_record(scratches, 0)
    _, outcome = tracker.advance(
        state,
        scratches,
        entry.max_order,
        entry.slots,
        values,
        times[: 0 if entry.shape_bins else len(times)],
        0.0 if entry.shape_bins else entry.grid_interval,
        entry.odds,
        entry.test_weight,
        entry.min_jump_sigmas,
        on,
        *readings,
    )
    return not outcome
