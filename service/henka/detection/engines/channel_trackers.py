"""A one-channel tracker for each of several channels.

Each gives its channel's order, and sees a sudden change sooner than the joint model does.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO, Self

import numpy as np

from henka.detection.budget import Budget
from henka.detection.engines.engine import new_tracker
from henka.schema.settings import Settings
from henka_kernels.findings import Finding
from henka_kernels.mechanisms import Veto
from henka_kernels.order.alarms import Thresholds
from henka_kernels.order.tracker import Tracker
from henka_kernels.readings import RowReadings
from henka_kernels.runtime.records import Floats, Integers


class ChannelTrackers:
    """There are none if the setting `channel_orders` says so."""

    def __init__(self, trackers: list[Tracker]) -> None:
        self._trackers = trackers

    @classmethod
    def new(cls, width: int, settings: Settings, start: int) -> Self:
        return cls([new_tracker(settings, start) for _ in range(settings.tracked_channels(width))])

    @classmethod
    def read(cls, source: IO[bytes], width: int, settings: Settings) -> Self:
        order, slots = settings.max_order, settings.frontier_size
        return cls(
            [Tracker.read(source, order, slots) for _ in range(settings.tracked_channels(width))]
        )

    def write(self, out: IO[bytes]) -> None:
        out.writelines(tracker.to_bytes() for tracker in self._trackers)

    def __copy__(self) -> Self:
        return type(self)([copy.copy(tracker) for tracker in self._trackers])

    def reset(self, start: int, which: list[bool]) -> None:
        """Start the trackers of the chosen channels afresh at this index."""
        for j, tracker in enumerate(self._trackers):
            if which[j]:
                self._trackers[j] = tracker.restarted_at(start)

    def advance(
        self,
        values: Floats,
        times: Integers,
        interval: float,
        budget: Budget,
        veto_of: Callable[[Finding], Veto | None],
        orders: Floats,
    ) -> list[Finding]:
        """Read values (n, channels), and stop at the first finding that no veto stops.

        Return the findings up to there, in order. `interval` is the stream's regular one, or 0.
        `orders` (n,) are raised to the highest of any channel after each row.
        """
        if not self._trackers:
            return []
        thresholds, before = budget.channel_tracker(len(self._trackers)), self._trackers
        if len(values) > 1:
            self._trackers = [copy.copy(tracker) for tracker in before]
        start = before[0].index
        found = [
            finding
            for j in range(len(before))
            for finding in self._follow(
                j, values[:, j], times, interval, thresholds, veto_of, orders
            )
        ]
        # At one row, those with a veto come first, and then the strongest of the rest.
        found.sort(key=lambda each: (each.index, not each.vetoed_by, -each.bits))
        first = next((i for i, each in enumerate(found) if not each.vetoed_by), None)
        if first is None:
            return found
        if (taken := found[first].index + 1 - start) < len(values):  # some have read too far
            self._trackers = before
            for j, tracker in enumerate(before):
                tracker.replay(values[:taken, j], thresholds, times[:taken], interval)
        return found[: first + 1]

    def _follow(
        self,
        channel: int,
        values: Floats,
        times: Integers,
        interval: float,
        thresholds: Thresholds,
        veto_of: Callable[[Finding], Veto | None],
        orders: Floats,
    ) -> Iterator[Finding]:
        """Advance one channel's tracker, and yield its findings up to the first without a veto."""
        while len(values):
            tracker, own = self._trackers[channel], RowReadings.blank(len(values))
            taken, found = tracker.advance(values, thresholds, times, interval, own)
            np.maximum(orders, own.orders, out=orders)
            values, times, orders = values[taken:], times[taken:], orders[taken:]
            if found:
                shares = 1.0 * (np.arange(len(self._trackers)) == channel)
                found = replace(found, shares=shares, order_before=None)
                yield (found := found.vetoed(found.vetoed_by or veto_of(found)))
                if not found.vetoed_by:
                    return

    @property
    def size_bytes(self) -> int:
        return sum(tracker.size_bytes for tracker in self._trackers)

    @property
    def can_alarm(self) -> bool:
        return any(tracker.can_alarm for tracker in self._trackers)

    @property
    def orders(self) -> list[int]:
        return [tracker.order for tracker in self._trackers]
