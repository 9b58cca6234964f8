"""Sending a whole series, so that sending it again changes nothing."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np

from henka.client.http import Api, ServerError
from henka.streams.matching import find_repeat
from henka.streams.observations import Rows, is_timed, make_rows
from henka.streams.times import from_micros, to_micros


class Upload:
    """Places `rows` in the stream: at `start`, or else where their times put them, or else at 0."""

    def __init__(self, api: Api, stream: str, rows: Rows, start: int | None) -> None:
        self._api, self._rows = api, rows
        self._path = f"/v1/streams/{stream}/observations"
        self.start, self.too_old = start or 0, 0
        try:
            status = api.request("GET", f"/v1/streams/{stream}")
        except ServerError as error:
            if error.status == 404:
                return
            raise
        oldest = api.request("GET", self._path, params={"start_index": 0, "limit": 1})
        if start is None and is_timed(rows) and status["newest_time"]:
            self.start = self._place_by_time(status)
        # Rows that the server no longer retains are passed over, if later ones can vouch for them.
        if 0 < (too_old := oldest["start_index"] - self.start) < len(rows):
            self.too_old = too_old

    def batches(self, size: int) -> Iterator[dict[str, Any]]:
        """Post the rows, and give each reply."""
        for offset in range(self.too_old, len(self._rows), size):
            rows = self._rows[offset : offset + size]
            body: dict[str, Any] = {
                "start_index": self.start + offset,
                "values": [None if np.isnan(value) else value for value in rows["value"].tolist()],
            }
            if is_timed(rows):
                body["timestamps"] = [from_micros(t).isoformat() for t in rows["time"].tolist()]
            yield self._api.request("POST", self._path, json=body)

    def _place_by_time(self, status: dict[str, Any]) -> int:
        """A guess that the server checks: it compares every row that overlaps."""
        times, count = self._rows["time"], int(status["count"])
        if times[0] > _micros(status["newest_time"]):
            return count
        page = self._api.request("GET", self._path, params={"limit": 100_000})
        held = make_rows(page["values"], list(map(datetime.fromisoformat, page["timestamps"])))
        first, skipped = int(page["start_index"]), 0
        if first and times[0] <= held["time"][0]:  # the file may begin before what is retained
            skipped = min(int(times.searchsorted(held["time"][0], "right")), len(times) - 1)
        at, length = find_repeat(self._rows[skipped:], held)
        return max(first + at - skipped, 0) if length else count


def _micros(text: str) -> int:
    return to_micros(datetime.fromisoformat(text))
