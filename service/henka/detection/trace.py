"""Records a detector's readings along a run of observations, for drawing."""

from collections.abc import Callable

from pydantic import BaseModel, Field

from henka.detection.pipeline import Pipeline
from henka.schema.alarms import Alarm
from henka.schema.observations import Rows

POINTS = 1000


class Trace(BaseModel, json_schema_serialization_defaults_required=True):
    """Each list has an entry for each index: about a thousand, and those that raised alarms."""

    indices: list[int] = []
    evidence_bits: list[float] = []
    threshold_bits: list[float] = []
    order: list[int] = []
    latent_dimension: list[int | None] = Field(default=[], description="Null for one channel.")

    def add(self, index: int, bits: float, detector: Pipeline) -> None:
        self.indices.append(index)
        self.evidence_bits.append(bits)
        self.threshold_bits.append(detector.budget.threshold_bits)
        self.order.append(detector.engine.order)
        self.latent_dimension.append(detector.engine.latent_dimension)


def traced(
    detector: Pipeline, rows: Rows, advance: Callable[[int], None] = lambda _: None
) -> tuple[list[Alarm], Trace]:
    """Apply rows to a detector in steps. Return its events, and its readings after each step.

    `advance` is told how many rows each step took, for a progress bar.
    """
    events, trace, step = [], Trace(), -(-len(rows) // POINTS) or 1
    for start in range(0, len(rows), step):
        events += (raised := detector.apply(rows[start : start + step]))
        peaks = {each.detected_index: each.evidence_bits for each in raised if not each.revision}
        last = {detector.count - 1: detector.engine.evidence_bits}
        for index, bits in sorted((last | peaks).items()):
            trace.add(index, bits, detector)
        advance(step)
    return events, trace
