"""Turns the setting `false_alarm_every` into every trigger's threshold.

N is the number of observations for each false alarm. Broken relations and seasonal returns
have no threshold that depends on it: they only need alarms to be allowed.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

from henka.schema.alarms import WARNING_SIZE
from henka.schema.durations import seconds_in
from henka.schema.settings import DEFAULT_EVERY, LEAST_EVERY, MOST_EVERY
from henka_kernels.findings import CALIBRATED_EVERY
from henka_kernels.latent.tracker import LatentThresholds
from henka_kernels.mechanisms import Trigger, is_on
from henka_kernels.order.alarms import Thresholds
from henka_kernels.season.pace import SECOND

SIZE_EXPONENT = 0.1
CHANNEL_CAUTION = 8  # the channels' own trackers together get an eighth of the allowance


@dataclass(frozen=True)
class Budget:
    every: float  # N
    may_alarm: bool = True  # a rebuild replays its last observations without

    @cached_property
    def threshold_bits(self) -> float:
        return math.log2(self.every)

    @cached_property
    def tracker(self) -> Thresholds:
        """The thresholds of a stream with one channel and no season."""
        return self._tracker(self.every)

    def channel_tracker(self, trackers: int) -> Thresholds:
        """Give the thresholds for each of this many channels' own trackers."""
        return self._tracker(self.every * CHANNEL_CAUTION * trackers)

    @cached_property
    def latent(self) -> LatentThresholds:
        """The thresholds of the joint model, whose statistics grow in proportion to ln N."""
        alarm_nats = math.log(self.every) if self.may_alarm else math.inf
        return LatentThresholds(alarm_nats, nats_per_strength=math.log(CALIBRATED_EVERY))

    @cached_property
    def size(self) -> float:
        """The size at which the scan opens a departure.

        Real noise has tails like a power law, so the threshold grows as a small power of N.
        """
        size: float = WARNING_SIZE * (self.every / CALIBRATED_EVERY) ** SIZE_EXPONENT
        return size if self.may_alarm else math.inf

    def min_size(self) -> float:
        """Give `size`, unless that trigger is switched off."""
        return self.size if is_on(Trigger.SIZE) else math.inf

    def season(self, seasonal_channels: int = 1) -> float:
        """Give the strength that each of this many patterns needs, as if the tails were Gaussian.

        A strength is a share of the threshold that the pattern's past cycles have set.
        """
        nats = math.log(self.every * seasonal_channels) + 1
        return math.sqrt(nats / (math.log(CALIBRATED_EVERY) + 1)) if self.may_alarm else math.inf

    def _tracker(self, every: float) -> Thresholds:
        return Thresholds(
            odds=float(every) if self.may_alarm else math.inf,
            # Less for a large N, since ranks among 512 values thicken the tests' far tail.
            test_weight=0.7 * math.sqrt(math.sqrt(min(CALIBRATED_EVERY / every, 1.0))),
            # On smooth data most holds end in an alarm, so Gaussian noise must pass this less
            # than once in N.
            min_jump_sigmas=1.7 * math.sqrt(math.log(every)),
        )


@lru_cache(4096)
def budget_for(false_alarm_every: int | str, mean_wait: float, may_alarm: bool = True) -> Budget:
    """Read the setting, for a stream with `mean_wait` microseconds between its observations.

    A duration counts as the default while the wait is still unknown, which is 0.
    """
    if not isinstance(false_alarm_every, str):
        return Budget(false_alarm_every, may_alarm)
    count = seconds_in(false_alarm_every) * SECOND / mean_wait if mean_wait else DEFAULT_EVERY
    return Budget(min(max(count, LEAST_EVERY), MOST_EVERY), may_alarm)
