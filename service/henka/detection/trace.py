"""Joins a detector's recordings into the trace that charts draw."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from henka.detection.recording import Recording
from henka.schema.alarms import Alarm
from henka.schema.model import FindingView
from henka_kernels.readings import STEPS_PER_BIT


class Trace(BaseModel, json_schema_serialization_defaults_required=True):
    """What the detector had after each observation. All lists but `findings` go by `indices`."""

    indices: list[int] = Field(default=[], description="Of those that were recorded.")
    evidence_bits: list[float] = Field(
        default=[],
        description="Exact where an alarm got its evidence. Elsewhere it is rounded down to a "
        "quarter, and at most 63.75.",
    )
    threshold_bits: list[float] = []
    order: list[int] = Field(default=[], description="Of several channels, the highest.")
    latent_dimension: list[int | None] = Field(default=[], description="Null for one channel.")
    latent_provisional: list[bool] = Field(
        default=[], description="Whether that was still being learnt."
    )
    settled_dimension: list[int | None] = Field(
        default=[], description="The last that had settled, which is the one that alarms state."
    )
    findings: list[FindingView] = Field(default=[], description="Oldest first.")

    @classmethod
    def of(cls, recordings: Iterable[Recording], events: Sequence[Alarm], window: range) -> Self:
        """Join recordings, oldest first, within a window of indices. `events` are their rows'."""
        trace, peaks = cls(), dict(_evidence_of_alarms(events))
        for recording in recordings:
            first = trace.indices[-1] + 1 if trace.indices else window.start
            trace._add(recording, range(max(first, recording.start), window.stop), peaks)
        return trace

    def _add(self, recording: Recording, window: range, peaks: dict[int, float]) -> None:
        table = recording.table[window.start - recording.start :][: len(window)]
        window = window[: len(table)]
        self.indices += window
        self.evidence_bits += map(peaks.get, window, (table[:, 0] / STEPS_PER_BIT).tolist())
        self.order += table[:, 1].tolist()
        self.findings += (each for each in recording.findings if each.index in window)
        edges = [*(each.since for each in recording.standings), window.stop]
        counts = np.diff(np.clip(edges, window.start, window.stop)).tolist()
        for standing, count in zip(recording.standings, counts, strict=True):
            self.threshold_bits += [standing.threshold_bits] * count
            self.latent_dimension += [standing.latent_dimension] * count
            self.latent_provisional += [standing.latent_provisional] * count
            self.settled_dimension += [standing.settled_dimension] * count


def _evidence_of_alarms(events: Iterable[Alarm]) -> Iterator[tuple[int, float]]:
    """Yield each index at which an alarm got its evidence, or new evidence, with the bits.

    Only one trigger runs for the readings, and an alarm may come from another.
    """
    known: dict[str, float] = {}
    for event in events:
        if not event.revision or known.get(event.id, event.evidence_bits) != event.evidence_bits:
            yield event.revised_index, event.evidence_bits
        known[event.id] = event.evidence_bits
