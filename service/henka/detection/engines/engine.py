"""What `Detector` asks of the mathematics for one channel, and for several."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

from henka.detection.engines.inspection import Model
from henka.detection.history import History
from henka.detection.reporting.reporter import Report
from henka.schema.alarms import Alarm
from henka.schema.observations import Rows
from henka_kernels.season.pace import Pace
from henka_kernels.season.past import Given
from henka_kernels.season.pattern import Pattern


@dataclass(slots=True)
class Terms:
    """What an engine works under for a step."""

    every: float  # observations for each false alarm; infinite when none may be raised
    pace: Pace
    reviews: tuple[int, ...]  # an alarm is looked at again this many observations later
    is_worth_it: Callable[[Alarm], bool] | None  # None if every change is


class Engine(Protocol):
    report: Report | None
    pending: int  # a rebuild leaves a change this recent, if unreported, to the next observation

    def step(self, history: History, rows: Rows, terms: Terms) -> tuple[History, list[Alarm]]:
        """Take one or more of the leading rows."""

    def review_seasons(self, history: History, pace: Pace, given: Given | None) -> None: ...

    def recall(self, history: History, alarm: Alarm) -> None:
        """In a rebuild, at a published alarm: start a regime, unless it has just started one."""

    def compile(self) -> None: ...

    def model(self) -> Model: ...

    def to_bytes(self) -> bytes: ...

    def __copy__(self) -> Self: ...

    @property
    def patterns(self) -> list[Pattern | None]:
        """One for each channel."""

    @property
    def size_bytes(self) -> int: ...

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
    def provisional(self) -> bool: ...
