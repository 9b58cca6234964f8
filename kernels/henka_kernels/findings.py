"""The one form in which every trigger says that something changed."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from henka_kernels.mechanisms import Trigger, Veto
from henka_kernels.runtime.records import Floats

CALIBRATED_EVERY = 50_000  # the `false_alarm_every` at which the thresholds were measured
CONFIRMING_POINTS = 5  # a departure of fewer observations is a spike, and no change
# These find changes in how channels move together.
JOINT_TRIGGERS = (Trigger.NEW_FACTOR, Trigger.LOST_FACTOR, Trigger.DIMENSION)


@dataclass(frozen=True)
class Finding:
    """A change that a trigger found. Unless a veto stopped it, it becomes an alarm."""

    trigger: Trigger
    index: int  # of the observation at which it was found
    onset: int  # the trigger's estimate of the first changed observation, which a report refines
    bits: float  # the code length that declaring the change saves
    # Each channel's part in the evidence (channels,), in any unit.
    shares: Floats = field(default_factory=lambda: np.ones(1))
    vetoed_by: Veto | None = None
    # What moved, where its trigger can tell more than one thing.
    concerns: Literal["level", "noise", "relation"] = "level"
    size: float = 0.0  # in multiples of the stream's usual movement, if the trigger measures that
    # The model before the change, where the trigger knows that it differs from the present one.
    order_before: int | None = None
    dimension_before: int | None = None

    @property
    def lead(self) -> int:
        """The channel with the largest share."""
        return int(np.argmax(self.shares))

    def vetoed(self, veto: Veto | None) -> Self:
        return replace(self, vetoed_by=veto)
