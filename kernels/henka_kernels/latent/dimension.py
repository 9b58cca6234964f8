"""Which latent dimension to report, and when a new one has settled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from henka_kernels.mechanisms import Adjustment, Trigger, is_on
from henka_kernels.runtime.records import Floats

UNKNOWN = -1
LEARNT = 512  # rows of a regime, after which its dimension is no longer provisional
TRUSTED = 160  # with fewer rows, a missing factor may just be too weak to show yet


@dataclass(frozen=True)
class Dimension:
    reported: int = UNKNOWN
    settled: int = UNKNOWN  # the last that the feed knows of
    before: int = UNKNOWN  # the previous regime's
    # Nats saved by another dimension: in the fits so far, or once learnt in the last.
    tally: float = 0.0
    provisional: bool = True

    def in_new_regime(self) -> Self:
        return replace(self, before=self.settled, tally=0.0, provisional=True)

    def refitted(self, lengths: Floats, age: int, fresh: float, worth: float) -> Self:
        """After a fit with these code lengths (k + 1,), at a regime's `age`.

        `fresh` is the share of the fitted rows that are new, and `worth` an alarm's nats. A fall
        saves only the price of a factor at each fit, so while learning the savings add up.
        """
        best = int(np.argmin(lengths))

        def saved(against: int) -> float:
            return float(lengths[against] - lengths[best]) if against < len(lengths) else np.inf

        if not self.provisional:
            # Twice running, or a weak factor that was always there would come and go.
            saving = min(saved(self.settled), 1e6)
            earlier = self.tally if is_on(Adjustment.DIMENSION_TWICE) else saving
            moves = min(saving, earlier) >= worth and is_on(Trigger.DIMENSION)
            chosen = best if moves else self.settled
            chosen = chosen if chosen < len(lengths) else best  # too few channels are left for it
            return replace(self, reported=chosen, settled=chosen, tally=saving * (chosen != best))
        settled, tally = best if age >= TRUSTED else UNKNOWN, 0.0
        if self.before != UNKNOWN:
            saving = min(saved(self.before), 1e6)
            tally = self.tally + fresh * saving if best != self.before else 0.0
            sure = max(saving, tally) >= worth and (best > self.before or age >= TRUSTED)
            settled = best if sure or best == self.before else self.settled
        if age < LEARNT:
            return type(self)(best, settled, self.before, tally, provisional=True)
        learnt = settled if settled < len(lengths) else best
        return type(self)(learnt, learnt, self.before, 0.0, provisional=False)
