"""What the pipeline asks of an engine. There is one for a single channel, and one for several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple, Protocol, Self

from henka.detection.budget import Budget
from henka.detection.history import History
from henka.schema.alarms import Alarm
from henka.schema.model import Model
from henka.schema.observations import Rows
from henka.schema.settings import Settings
from henka_kernels.findings import Finding
from henka_kernels.order.tracker import Tracker
from henka_kernels.readings import RowReadings
from henka_kernels.season.choice import Period
from henka_kernels.season.pace import Pace
from henka_kernels.season.past import GivenPeriod
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.season import Season


class Step(NamedTuple):
    """What an engine made of some rows."""

    history: History  # extended by the rows that it read
    readings: RowReadings  # which begin with those of the same rows
    findings: Sequence[Finding] = ()  # in order. Only the last can be without a veto.
    dimension_settled: bool = False  # whether the latest alarm's regime now has a known dimension


class KnownSeason(NamedTuple):
    """What a rebuild knows of a channel's lost season."""

    season: Season  # without a pattern
    period: Period | None


@dataclass(frozen=True)
class Refit:
    """What a refit of the seasons goes by. The sequences have an entry for each channel."""

    pace: Pace
    given: GivenPeriod | None
    has_new_means: Sequence[bool]  # whether the long history is worth a new search
    known: Sequence[KnownSeason] | None  # if given, these are fitted and nothing is searched for


@dataclass(frozen=True)
class CurrentModels:
    """What a report needs of an engine. The sequences have an entry for each channel."""

    patterns: Sequence[Pattern | None]
    orders: Sequence[int]
    max_order: int  # of the autoregression with which a change is described
    dimension: int | None = None  # the latent dimension, if one has settled
    follows_known_dimension: bool = False  # whether one had settled in the regime before, too
    is_walk: bool = False  # whether the one channel is a random walk that often jumps


class Engine(Protocol):
    seasons: tuple[Season, ...]  # one for each channel
    pending_rows: int  # a rebuild leaves a change this recent, if unreported, to be raised

    def step(
        self, history: History, rows: Rows, budget: Budget, pace: Pace, last_alarm: Alarm | None
    ) -> Step:
        """Read one or more of the leading rows, and stop at a finding that no veto stops."""

    @property
    def step_rows(self) -> int:
        """The most rows that the next step would read."""

    def start_regime(self, history: History, onset: int) -> None:
        """Forget what suits only the old regime, after an alarm at the history's last row."""

    def restart_joint_model(self) -> None:
        """Drop the joint model's rows, since it would take a late channel's step for a factor."""

    def mark_reported(self, index: int) -> None:
        """Find no change that began at or before this index. A rebuild knows it was reported."""

    def refit_seasons(self, history: History, refit: Refit) -> None: ...

    def current_models(self) -> CurrentModels: ...

    def model(self) -> Model: ...

    def write(self, out: IO[bytes]) -> None:
        """Write the state, which the engine's class method `read` takes back."""

    def __copy__(self) -> Self: ...

    @property
    def patterns(self) -> list[Pattern | None]:
        """One for each channel."""

    @property
    def size_bytes(self) -> int: ...

    @property
    def settled_dimension(self) -> int | None:
        """The latest latent dimension that had enough evidence for an alarm to state it."""

    # `Detector` explains the rest.

    @property
    def warming(self) -> bool: ...

    @property
    def evidence_bits(self) -> float: ...

    @property
    def order(self) -> int: ...

    @property
    def channel_orders(self) -> dict[str, int] | None: ...

    @property
    def latent_dimension(self) -> int | None: ...

    @property
    def latent_provisional(self) -> bool: ...


def new_tracker(settings: Settings, start: int) -> Tracker:
    """Make a one-channel tracker whose first observation will have the index `start`."""
    adjacent = settings.order_transitions == "adjacent"
    return Tracker.new(settings.max_order, settings.frontier_size, start, adjacent)
