"""Delivering parcels exactly once. Every entry carries a `start_index`, so a retry is harmless."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from henka.client.errors import UnavailableError, refusal
from henka.client.parcels import End, Parcel
from henka.client.steps import PASSING, Patience, Server, Steps
from henka.schema.alarms import Alarm
from henka.schema.observations import is_timed, width_of

MAX_CELLS = 100_000  # with times, these keep a request within the server's limit on bytes
MAX_ENTRIES = 1000
BEYOND = 2**53  # as a start_index, it applies nothing, and the refusal tells the stream's end


class Courier:
    def __init__(self, server: Server, batch_size: int) -> None:
        self._server, self._size = server, batch_size
        self.ends: dict[str, End] = {}

    def deliver(self, parcels: Sequence[Parcel]) -> Steps[None]:
        """Until each is done or has its error. After `UnavailableError` it may be called again."""
        patience = Patience(self._server.patience)
        while pending := [parcel for parcel in parcels if parcel.is_pending]:
            entries, cells = [], 0
            for parcel in pending[:MAX_ENTRIES]:
                if parcel.start is None and (end := self.ends.get(parcel.name)):
                    yield from parcel.place(end, self._server)
                if not (room := (MAX_CELLS - cells) // width_of(parcel.batch.rows)):
                    break
                place = (
                    (BEYOND, 1)
                    if parcel.start is None
                    else (parcel.start + parcel.done, min(self._size, room))
                )
                entries.append(parcel.entry(*place))
                cells += len(entries[-1]["values"]) * width_of(parcel.batch.rows)
            results = yield from self._post(entries)
            for parcel, entry, result in zip(pending, entries, results, strict=False):
                if result["status"] == 200:
                    self._take(parcel, len(entry["values"]), result)
                elif result["status"] == 409:
                    yield from self._resolve(parcel, entry["start_index"], result)
                elif result["status"] not in PASSING:
                    parcel.error = refusal(result)
            if away := [result for result in results if result["status"] in PASSING]:
                self._doubt(away)
                yield from patience.wait(UnavailableError(away[0]["detail"], away[0]))
            else:
                patience = Patience(self._server.patience)

    def _post(self, entries: list[dict[str, Any]]) -> Steps[list[dict[str, Any]]]:
        repeated = True
        try:
            call = self._server.call("POST", "/v1/observations", json={"streams": entries})
            reply = yield from call
            repeated = reply.repeated
        finally:  # also if the caller is interrupted
            if repeated:
                self._doubt(entries)
        return reply.body["results"]  # type: ignore[no-any-return]

    def _doubt(self, named: list[dict[str, Any]]) -> None:
        for each in named:
            if end := self.ends.get(each["name"]):
                end.in_doubt = True

    def _take(self, parcel: Parcel, sent: int, result: dict[str, Any]) -> None:
        rows, receipt, end = parcel.batch.rows, parcel.receipt, self.ends.get(parcel.name)
        accepted, duplicates = result["accepted"], result["duplicates"]
        alarms = list(map(Alarm.model_validate, result["alarms"]))
        newest = rows["time"].item(parcel.done + sent - 1)
        if duplicates and parcel.appends and not (is_timed(rows) or (end and end.in_doubt)):
            # Another producer has just written equal values there. Ours are still to be sent.
            again, rest = rows[parcel.done :][:duplicates], rows[parcel.done + sent :]
            rows = np.concatenate([rows[: parcel.done + accepted], again, rest])
            parcel.batch, parcel.start, duplicates = parcel.batch._replace(rows=rows), None, 0
            alarms = [each for each in alarms if each.revised_index >= result["count"] - accepted]
        receipt.accepted += accepted
        receipt.duplicates += duplicates
        receipt.alarms += alarms
        receipt.count = result["count"]
        parcel.advance(accepted + duplicates)
        if accepted or not is_timed(rows):
            self.ends[parcel.name] = End(result["count"], newest)
        else:  # its end may lie later than these rows
            self.ends.pop(parcel.name, None)

    def _resolve(self, parcel: Parcel, index: int, conflict: dict[str, Any]) -> Steps[None]:
        end = self.ends[parcel.name] = End.of(conflict)
        if parcel.start is None:
            return
        if parcel.start <= end.count < index:  # a failover lost rows that are still at hand
            parcel.receipt.accepted -= min(index - end.count, parcel.receipt.accepted)
            parcel.advance(end.count - index)
        elif end.count > index and parcel.appends:  # another producer came first
            parcel.start = None
        elif end.count <= index or not (yield from parcel.pass_over_the_expired(self._server)):
            lost = "the stream has lost observations, by a failover or a deletion: "
            detail = lost * (parcel.appends and end.count < index) + conflict["detail"]
            parcel.error = refusal(conflict | {"detail": detail})
