"""Observations for any streams, gathered so that they share requests."""

import time
from collections.abc import Mapping
from datetime import datetime

from henka.client.courier import Courier
from henka.client.errors import ServerError
from henka.client.parcels import Parcel, Receipt, checked_name
from henka.client.steps import Steps
from henka.streams.batch import Batch

Value = float | Mapping[str, float | None] | None
Time = datetime | float | None


class Buffer:
    def __init__(self, courier: Courier, size: int, seconds: float) -> None:
        self._courier, self._size, self._seconds = courier, size, seconds
        self._gathered: dict[str, tuple[list[Value], list[Time]]] = {}
        self._count, self._since = 0, 0.0
        self._parcels: list[Parcel] = []  # kept through an outage

    def add(self, name: str, value: Value, timestamp: Time) -> bool:
        """Tell whether a flush is due. Bad input is refused here, and harms no other."""
        Batch.of(value if type(value) is float else [value], timestamp)
        values, times = self._gathered.setdefault(checked_name(name), ([], []))
        if values and (timestamp is None) != (times[0] is None):
            raise ValueError(f"all of {name}'s observations need a timestamp, or none")
        first = next((each for each in values if each is not None), value)
        if value is not None and isinstance(first, Mapping) != isinstance(value, Mapping):
            raise ValueError(f"all of {name}'s observations must name channels, or none")
        values.append(value)
        times.append(timestamp)
        self._count, self._since = self._count + 1, self._since or time.monotonic()
        return self._count >= self._size or time.monotonic() - self._since >= self._seconds

    def flush(self) -> Steps[list[Receipt]]:
        """Raises for the streams that refused, after delivering all the rest."""
        finished = yield from self._deliver()
        gathered, self._gathered, self._count, self._since = self._gathered, {}, 0, 0.0
        self._parcels = [
            Parcel(name, Batch.of(values, None if times[0] is None else times))
            for name, (values, times) in gathered.items()
        ]
        finished += yield from self._deliver()
        if failed := [(parcel.name, parcel.error) for parcel in finished if parcel.error]:
            reasons = "; ".join(f"{name}: {error}" for name, error in failed[:10])
            raise ServerError(reasons, failed[0][1].problem)
        return [parcel.receipt for parcel in finished]

    def _deliver(self) -> Steps[list[Parcel]]:
        yield from self._courier.deliver(self._parcels)
        finished, self._parcels = self._parcels, []
        return finished
