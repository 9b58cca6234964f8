"""What `Detector` asks of the mathematics for one channel, and for several."""

from typing import Protocol, Self

from henka.streams.alarms import Alarm
from henka.streams.history import History
from henka.streams.model import Model
from henka.streams.observations import Rows
from henka.streams.reporting import Report


class Engine(Protocol):
    report: Report | None

    def step(self, history: History, rows: Rows, every: float) -> tuple[History, list[Alarm]]:
        """Take one or more of the leading rows, allowing a false alarm in `every`."""

    def replay(self, history: History, rows: Rows, every: float) -> None:
        """Learn all the rows in silence. `report` is the latest that was published of them."""

    def compile(self) -> None: ...

    def model(self) -> Model: ...

    def to_bytes(self) -> bytes: ...

    def __copy__(self) -> Self: ...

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
