"""The recent observations from which alarms are described."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from henka.streams.observations import Rows, join_rows, row_type, width_of

HISTORY = 2048
EARLIER = 32
POINT = np.dtype([("index", "<i8"), *row_type(1).descr])

Points = NDArray[np.void]  # observations that are not missing, with their indices


@dataclass(frozen=True)
class History:
    end: int  # the index of the next observation
    rows: Rows  # the last `HISTORY`, which a store keeps among its retained observations
    earlier: Points  # one channel's last few before those, so that no gap hides its old regime

    @classmethod
    def empty(cls, channels: int, end: int) -> Self:
        return cls(end, np.empty(0, row_type(channels)), np.empty(0, POINT))

    def extended(self, new: Rows) -> Self:
        rows, earlier = join_rows(self.rows, new), self.earlier
        if len(rows) > HISTORY and width_of(rows) == 1:
            leaving = _points(rows[:-HISTORY], self.end - len(self.rows))[-EARLIER:]
            earlier = np.frombuffer(earlier.tobytes() + leaving.tobytes(), POINT)[-EARLIER:]
        rows = rows[-HISTORY:] if len(new) == 1 else rows[-HISTORY:].copy()
        return type(self)(self.end + len(new), rows, earlier)

    @property
    def start(self) -> int:
        return self.end - len(self.rows)

    def points(self, window: range) -> Points:
        points: Points = np.concatenate([self.earlier, _points(self.rows, self.start)])
        first, stop = points["index"].searchsorted([window.start, window.stop]).tolist()
        return points[first:stop]


def _points(rows: Rows, start: int) -> Points:
    points = np.empty(len(rows), POINT)
    points["index"] = np.arange(start, start + len(rows))
    points["time"], points["value"] = rows["time"], rows["value"]
    return points.compress(~np.isnan(rows["value"]))
