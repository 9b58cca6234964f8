"""Keeps what a detector reads and finds as it runs, so that charts can show what it really had."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from henka.detection.excerpts import excerpt_of
from henka.detection.reporting.moment import Moment
from henka.detection.reporting.publisher import Outcome, Published
from henka.formats.compression import columns_as_text, columns_in_text
from henka.formats.recordings import RecordingRecord, Standing
from henka.schema.alarms import Alarm
from henka.schema.model import FindingView
from henka_kernels.readings import Codes, RowReadings, encode


@dataclass(frozen=True, slots=True)
class Recording:
    """The record of a run of rows. It is immutable, so copies of a detector share it.

    A server's begins at the stream's snapshot, and is stored at the next with the same rows.
    """

    start: int  # the index of the first row
    codes: bytes = b""  # the bytes of each row's `Codes`
    standings: tuple[Standing, ...] = ()  # the first, and then each that differs
    findings: tuple[FindingView, ...] = ()
    # Each event's, by where its alarm was raised and its revision. The feed stores these.
    excerpts: Mapping[tuple[int, int], str] = field(default_factory=dict)

    def with_rows(self, readings: RowReadings, count: int) -> Self:
        """Add the first `count` readings."""
        codes = np.empty((count, 2), np.uint8)
        encode(*readings, codes)
        return replace(self, codes=self.codes + codes.tobytes())

    def with_standing(self, standing: Standing) -> Self:
        if self.standings and self.standings[-1][1:] == standing[1:]:
            return self
        return replace(self, standings=(*self.standings, standing))

    def with_outcome(self, moment: Moment, before: Published, outcome: Outcome) -> Self:
        """Add the findings that a step has logged, and an excerpt for each of its events."""
        after, known = outcome.published, set(map(id, before.log.latest))
        findings = (each.view() for each in after.log.latest if id(each) not in known)
        reports = [each.report for each in (before, after) if each.report]
        new = {
            (event.detected_index, event.revision): excerpt_of(event, moment, reports).to_text()
            for event in outcome.events
        }
        excerpts = {**self.excerpts, **new} if new else self.excerpts
        return replace(self, findings=(*self.findings, *findings), excerpts=excerpts)

    def excerpt_for(self, event: Alarm) -> str | None:
        return self.excerpts.get((event.detected_index, event.revision))

    @property
    def table(self) -> Codes:
        return np.frombuffer(self.codes, np.uint8).reshape(-1, 2)

    def to_bytes(self) -> bytes:
        """Write all but the excerpts, as a record for a block's list of events."""
        codes = columns_as_text(self.table.T.astype(np.int64))
        record = RecordingRecord(
            start=self.start, codes=codes, standings=self.standings, findings=self.findings
        )
        return record.model_dump_json().encode()

    @classmethod
    def of(cls, record: RecordingRecord) -> Self:
        codes = np.transpose(columns_in_text(record.codes)).astype(np.uint8).tobytes()
        return cls(record.start, codes, record.standings, record.findings)
