"""Buffers observations for any streams, so that they can share requests."""

import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np

from henka.client.errors import ServerError
from henka.client.steps import Steps
from henka.client.uploader import Uploader
from henka.client.uploads import Receipt, Upload, checked_name
from henka.schema.batch import MAX_CHANNELS, Batch
from henka.schema.times import UNTIMED

Value = float | Mapping[str, float | None] | None
Time = datetime | float | None


class Buffer:
    """The state and logic that both batchers share. It does no I/O itself."""

    def __init__(self, uploader: Uploader, size: int, seconds: float) -> None:
        self._uploader, self._size, self._seconds = uploader, size, seconds
        self._gathered: dict[str, _StreamBuffer] = {}
        self._count, self._since = 0, 0.0
        self._uploads: list[Upload] = []  # unfinished ones stay here through an outage

    def add(self, name: str, value: Value, timestamp: Time) -> bool:
        """Buffer an observation, and tell whether a flush is due.

        Bad input is refused here, so that it cannot make a flush fail for other observations.
        """
        gathered = self._gathered.get(checked_name(name)) or _StreamBuffer()
        gathered.add(value, timestamp)
        self._gathered[name] = gathered
        self._count, self._since = self._count + 1, self._since or time.monotonic()
        return self._count >= self._size or time.monotonic() - self._since >= self._seconds

    def flush(self) -> Steps[list[Receipt]]:
        """Send what an earlier flush left unsent, and then the buffered observations.

        If the server refuses some streams, deliver all the others before raising `ServerError`.
        """
        yield from self._uploader.deliver(self._uploads)
        self._uploads += [
            Upload(name, each.batch(), is_new=True) for name, each in self._gathered.items()
        ]
        self._gathered, self._count, self._since = {}, 0, 0.0
        yield from self._uploader.deliver(self._uploads)
        finished, self._uploads = self._uploads, []
        if failed := [(upload.name, upload.error) for upload in finished if upload.error]:
            reasons = "; ".join(f"{name}: {error}" for name, error in failed[:10])
            refusal = ServerError(reasons, failed[0][1].problem)
            refusal.accepted = sum(upload.receipt.accepted for upload in finished)
            raise refusal
        return [upload.receipt for upload in finished]


class _StreamBuffer:
    """Copies of one stream's observations, validated so that together they form a valid batch."""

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
