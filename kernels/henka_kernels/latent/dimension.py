"""Decides which latent dimension to report, and when a new one has settled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from henka_kernels.mechanisms import Trigger, is_on
from henka_kernels.runtime.records import Floats

UNKNOWN = -1
PROVISIONAL_ROWS = 512  # a regime's dimension is provisional until a refit at this age or later
MIN_RELIABLE_ROWS = 160  # with fewer rows, a missing factor may just be too weak to show yet


@dataclass(frozen=True)
class Dimension:
    """What is known about the number of factors. Each dimension may be UNKNOWN."""

    reported: int = UNKNOWN  # that of the model in use, which may vary while it is provisional
    settled: int = UNKNOWN  # the latest with enough evidence to be announced in the feed
    before: int = UNKNOWN  # the one that had settled when the previous regime ended
    # While provisional, the code length that another dimension has saved against `before`.
    saved_nats: float = 0.0
    provisional: bool = True

    def in_new_regime(self) -> Self:
        return replace(self, before=self.settled, saved_nats=0.0, provisional=True)

    def refitted(self, code_lengths: Floats, age: int, new_share: float, alarm_nats: float) -> Self:
        """Update the dimension from a refit's code lengths (k + 1,), at `age` rows into a regime.

        Another dimension settles when it saves `alarm_nats`. Dropping a factor saves only that
        factor's parameter cost at each refit, so the savings add up while the dimension is
        provisional. Each is weighted by `new_share`, the share of the fitted rows that are new.
        """
        best = int(np.argmin(code_lengths))

        def saving_against(other: int) -> float:
            was_fitted = other < len(code_lengths)
            return float(code_lengths[other] - code_lengths[best]) if was_fitted else np.inf

        if not self.provisional:
            changes = saving_against(self.settled) >= alarm_nats and is_on(Trigger.DIMENSION)
            chosen = best if changes else self.settled
            # Too few channels may be left in the model for the settled dimension.
            chosen = chosen if chosen < len(code_lengths) else best
            return replace(self, reported=chosen, settled=chosen)
        settled, total = best if age >= MIN_RELIABLE_ROWS else UNKNOWN, 0.0
        if self.before != UNKNOWN:
            saving = min(saving_against(self.before), 1e6)
            total = self.saved_nats + new_share * saving if best != self.before else 0.0
            has_enough_rows = best > self.before or age >= MIN_RELIABLE_ROWS
            is_confirmed = max(saving, total) >= alarm_nats and has_enough_rows
            settled = best if is_confirmed or best == self.before else self.settled
        if age < PROVISIONAL_ROWS:
            return type(self)(best, settled, self.before, total, provisional=True)
        final = settled if settled < len(code_lengths) else best
        return type(self)(final, final, self.before, 0.0, provisional=False)
