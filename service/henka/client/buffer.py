"""Observations for any streams, gathered so that they share requests."""

import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np

from henka.client.courier import Courier
from henka.client.errors import ServerError
from henka.client.parcels import Parcel, Receipt, checked_name
from henka.client.steps import Steps
from henka.schema.batch import MAX_CHANNELS, Batch
from henka.schema.times import UNTIMED

Value = float | Mapping[str, float | None] | None
Time = datetime | float | None


class Buffer:
    def __init__(self, courier: Courier, size: int, seconds: float) -> None:
        self._courier, self._size, self._seconds = courier, size, seconds
        self._gathered: dict[str, _Gathered] = {}
        self._count, self._since = 0, 0.0
        self._parcels: list[Parcel] = []  # kept through an outage

    def add(self, name: str, value: Value, timestamp: Time) -> bool:
        """Tell whether a flush is due. Bad input is refused here, and harms no other."""
        gathered = self._gathered.get(checked_name(name)) or _Gathered()
        gathered.add(value, timestamp)
        self._gathered[name] = gathered
        self._count, self._since = self._count + 1, self._since or time.monotonic()
        return self._count >= self._size or time.monotonic() - self._since >= self._seconds

    def flush(self) -> Steps[list[Receipt]]:
        """Raises for the streams that refused, after delivering all the rest."""
        yield from self._courier.deliver(self._parcels)
        self._parcels += [
            Parcel(name, each.batch(), is_new=True) for name, each in self._gathered.items()
        ]
        self._gathered, self._count, self._since = {}, 0, 0.0
        yield from self._courier.deliver(self._parcels)
        finished, self._parcels = self._parcels, []
        if failed := [(parcel.name, parcel.error) for parcel in finished if parcel.error]:
            reasons = "; ".join(f"{name}: {error}" for name, error in failed[:10])
            refusal = ServerError(reasons, failed[0][1].problem)
            refusal.accepted = sum(parcel.receipt.accepted for parcel in finished)
            raise refusal
        return [parcel.receipt for parcel in finished]


class _Gathered:
    """One stream's observations, copied, and checked so that together they make a batch."""

    def __init__(self) -> None:
        self._values: list[Any] = []
        self._times: list[int] = []
        self._names: set[str] | None = None  # empty for plain numbers, None until that is known

    def add(self, value: Value, timestamp: Time) -> None:
        rows, names = Batch.of(value if type(value) is float else [value], timestamp)
        at, cells = rows["time"].item(), rows["value"].reshape(-1).tolist()
        if len(cells) > 1 and not names:
            raise ValueError("a value is a number, None, or a mapping from channel to number")
        if self._times and (
            at < self._times[-1] or (at == UNTIMED) != (self._times[-1] == UNTIMED)
        ):
            raise ValueError("a stream's timestamps never go back, and it has them always or never")
        if value is not None:
            if self._names is not None and bool(self._names) != bool(names):
                raise ValueError("all of a stream's observations must name channels, or none")
            if len(known := {*(self._names or ()), *(names or ())}) > MAX_CHANNELS:
                raise ValueError(f"a stream has at most {MAX_CHANNELS} channels")
            self._names = known
        copy = dict(zip(names, cells, strict=True)) if names else cells[0]
        self._values.append(None if value is None else copy)
        self._times.append(at)

    def batch(self) -> Batch:
        timed = self._times[0] != UNTIMED
        return Batch.of(self._values, np.array(self._times, "datetime64[us]") if timed else None)
