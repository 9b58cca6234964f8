"""Delivers observations exactly once. Every entry has a `start_index`, so a retry is harmless."""

import os
import secrets
import threading
from collections.abc import Sequence
from hashlib import blake2b
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from henka.client.errors import UnavailableError, refusal
from henka.client.steps import TRANSIENT_STATUSES, Backoff, Server, Steps
from henka.client.uploads import Producer, StreamEnd, Upload
from henka.formats.alarms import read_alarm
from henka.schema.names import PRODUCER_HEADER
from henka.schema.observations import is_timed, width_of

MAX_REQUEST_CELLS = 100_000  # even with timestamps, this fits the server's limit on bytes
MAX_REQUEST_STREAMS = 1000
# A start_index past the end of any stream. The server applies nothing, and its 409 response tells
# where the stream ends.
PROBE_INDEX = 2**53


class Uploader:
    """Sends uploads in shared requests, and remembers where each stream ends."""

    def __init__(self, server: Server, batch_size: int) -> None:
        self._server, self._size = server, batch_size
        self.ends: dict[str, StreamEnd] = {}
        self._given_up: dict[str, Upload] = {}  # posts that may have left rows, by stream
        self._id, self._naming = secrets.token_bytes(16), threading.Lock()
        self._producers: WeakValueDictionary[int, Producer] = WeakValueDictionary()

    def post(self, upload: Upload) -> Steps[None]:
        """Deliver one upload. If that fails, the next for its stream may be its retry."""
        if (failed := self._given_up.pop(upload.name, None)) and upload.start is None:
            upload.take_over(failed)
        try:
            yield from self.deliver([upload])
        finally:
            if upload.unconfirmed:
                self._given_up[upload.name] = upload

    def forget(self, name: str) -> None:
        self.ends.pop(name, None)
        self._given_up.pop(name, None)

    def deliver(self, uploads: Sequence[Upload]) -> Steps[None]:
        """Send uploads until each is complete or has its `error` set.

        After an `UnavailableError`, calling this again resumes them.
        """
        known = next((each.producer for each in uploads if each.producer), None)
        producer = known or self._free_producer()
        for upload in uploads:
            upload.producer = producer
        backoff = Backoff(self._server.patience)
        while pending := [upload for upload in uploads if upload.is_pending]:
            entries, cells = [], 0
            for upload in pending[:MAX_REQUEST_STREAMS]:
                if (end := self.ends.get(upload.name)) and upload.start is None:
                    yield from upload.place(end, self._server)
                if not (room := (MAX_REQUEST_CELLS - cells) // width_of(upload.batch.rows)):
                    break
                # A retry is no longer than its first attempt, which other rows may have followed.
                size = min(self._size, room, upload.unconfirmed or room)
                place = (
                    (PROBE_INDEX, 1) if upload.start is None else (upload.start + upload.done, size)
                )
                entries.append(upload.entry(*place))
                cells += len(entries[-1]["values"]) * width_of(upload.batch.rows)
            # An explicit start_index may rightly repeat what another has sent.
            headers = {PRODUCER_HEADER: producer.name} if any(e.appends for e in pending) else {}
            results = yield from self._post(list(zip(pending, entries, strict=False)), headers)
            for upload, entry, result in zip(pending, entries, results, strict=False):
                if result["status"] in TRANSIENT_STATUSES:
                    upload.unconfirmed = len(entry["values"])
                    continue
                was_retry, upload.unconfirmed = bool(upload.unconfirmed), 0
                if result["status"] == 200:
                    self._record_success(upload, len(entry["values"]), result, was_retry)
                elif result["status"] == 409:
                    yield from self._resolve_conflict(upload, entry["start_index"], result)
                else:
                    upload.error = refusal(result)
            if transient := [each for each in results if each["status"] in TRANSIENT_STATUSES]:
                yield from backoff.wait(UnavailableError(transient[0]["detail"], transient[0]))
            else:
                backoff = Backoff(self._server.patience)

    def _free_producer(self) -> Producer:
        """Take the first name that no unfinished upload has. A forked process has other names."""
        with self._naming:
            number = next(each for each in count() if each not in self._producers)
            name = blake2b(b"%d %d" % (os.getpid(), number), digest_size=6, key=self._id)
            producer = self._producers[number] = Producer(name.hexdigest())
        return producer

    def _post(
        self, entries: list[tuple[Upload, dict[str, Any]]], headers: dict[str, str]
    ) -> Steps[list[dict[str, Any]]]:
        """Post the uploads' entries in one request, and return the result of each."""
        repeated, body = True, {"streams": [entry for _, entry in entries]}
        try:
            reply = yield from self._server.call("POST", "/v1/observations", headers, json=body)
            repeated = reply.repeated
        finally:  # this also runs if the caller is interrupted
            for upload, entry in entries if repeated else ():
                upload.unconfirmed = len(entry["values"])
        return reply.body["results"]  # type: ignore[no-any-return]

    def _record_success(
        self, upload: Upload, sent: int, result: dict[str, Any], was_retry: bool
    ) -> None:
        """Update an upload and its stream's known end, after the server took `sent` rows."""
        rows, receipt, end = upload.batch.rows, upload.receipt, self.ends.get(upload.name)
        accepted, duplicates = result["accepted"], result["duplicates"]
        alarms = list(map(read_alarm, result["alarms"]))
        newest = rows["time"].item(upload.done + sent - 1)
        if duplicates and upload.appends and not (is_timed(rows) or was_retry):
            # Equal values were already there, and the server could not tell that they are no
            # retry's. Queue our rows to be sent again.
            again, rest = rows[upload.done :][:duplicates], rows[upload.done + sent :]
            rows = np.concatenate([rows[: upload.done + accepted], again, rest])
            upload.batch, upload.start, duplicates = upload.batch._replace(rows=rows), None, 0
            alarms = [each for each in alarms if each.revised_index >= result["count"] - accepted]
        receipt.accepted += accepted
        receipt.duplicates += duplicates
        receipt.alarms += alarms
        receipt.count = result["count"]
        upload.advance(accepted + duplicates)
        if not is_timed(rows):
            known = end.count if end and upload.appends else 0  # a later answer may have come first
            self.ends[upload.name] = StreamEnd(max(result["count"], known), newest)
        elif accepted:
            self.ends[upload.name] = StreamEnd(result["count"], newest)
        else:  # all were duplicates, so the stream's newest time may be later than theirs
            self.ends.pop(upload.name, None)

    def _resolve_conflict(
        self, upload: Upload, index: int, conflict: dict[str, Any]
    ) -> Steps[None]:
        """Handle a 409 for the rows sent at `index`: resend, reposition, skip ahead or fail."""
        end = self.ends[upload.name] = StreamEnd.of(conflict)
        if upload.start is None:
            return
        # A failover lost rows that this upload still has, so go back and resend them.
        if upload.start <= end.count < index:
            upload.receipt.accepted -= min(index - end.count, upload.receipt.accepted)
            upload.advance(end.count - index)
        elif end.count > index and upload.appends:  # another producer appended first
            upload.start = None
        elif end.count <= index or not (yield from upload.skip_expired_rows(self._server)):
            lost = "the stream has lost observations, by a failover or a deletion: "
            detail = lost * (upload.appends and end.count < index) + conflict["detail"]
            upload.error = refusal(conflict | {"detail": detail})
