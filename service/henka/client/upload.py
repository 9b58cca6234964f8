"""Sending a whole series, so that sending it again changes nothing."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from henka.client.http import Api, ServerError
from henka.streams.batch import MAX_ROWS, Batch
from henka.streams.matching import find_repeat
from henka.streams.observations import is_timed, listed, make_rows, width_of
from henka.streams.times import from_micros, to_micros

MAX_CELLS = 200_000  # keeps a request within the server's limit on bytes


class Upload:
    """Places `rows` in the stream: at `start`, or else where their times put them, or else at 0."""

    def __init__(self, api: Api, stream: str, batch: Batch, start: int | None) -> None:
        rows = batch.rows
        self._api, self._batch, self._rows = api, batch, rows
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
        size = min(size, MAX_CELLS // width_of(self._rows), MAX_ROWS if self._batch.names else size)
        for offset in range(self.too_old, len(self._rows), size):
            rows = self._rows[offset : offset + size]
            body: dict[str, Any] = {
                "start_index": self.start + offset,
                "values": listed(rows),
                "channels": self._batch.names,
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
        at, length = find_repeat(
            self._batch.fitted_to(tuple(page["channels"] or ()))[skipped:], held
        )
        return max(first + at - skipped, 0) if length else count


def _micros(text: str) -> int:
    return to_micros(datetime.fromisoformat(text))
