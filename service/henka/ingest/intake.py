"""What the writer asks of each way in, such as a post or Prometheus's samples."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple, Self

from henka.ingest.appends import Appends
from henka.ingest.compiling import await_kernels
from henka.ingest.threads import RELEARNING, SHORT, in_thread
from henka.schema.alarms import Alarm
from henka.schema.observations import Rows, unpack_rows
from henka.schema.times import UNTIMED
from henka.store.protocol import ALL_ROWS
from henka.streams.retained import Retained
from henka.streams.stream import Stream

Read = Callable[[int, int], Awaitable[Retained]]  # reads retained observations by start and length


class Plan(NamedTuple):
    """What to commit for one intake."""

    stream: Stream  # ready for the rows
    rows: Rows  # the new ones, which may be none
    duplicates: int = 0
    repeated: Sequence[Alarm] = ()  # the events that the duplicates once led to
    alters: bool = False  # whether the stream must be stored even without rows
    skipped: Mapping[str, int] = {}  # samples that are of no use, by reason
    backfill: bool = False  # whether its alarms are history, which pages nobody

    @property
    def commits(self) -> bool:
        """Duplicates get a commit too, since no replica may have confirmed their first one."""
        return bool(len(self.rows) or self.alters or self.duplicates)

    @classmethod
    def without_rows(cls, stream: Stream, alters: bool) -> Self:
        return cls(stream, unpack_rows(len(stream.config.channels)), alters=alters)


class Intake(ABC):
    """One request's change to one stream. It decides which rows are new; `Writer` does the rest."""

    __slots__ = ()

    name: str
    producer = ""  # who sends the rows, if the stream should remember that

    def appends(self) -> Appends | None:
        """Give its rows in the form that a pool takes, if they have that form."""
        return None

    @abstractmethod
    async def plan(self, stream: Stream, read: Read) -> Plan:
        """Work out the change against a stream, or raise the reason for refusing it.

        The stream may prove to be out of date, and then this is asked again.
        """


async def reconfigured(stream: Stream, changes: Mapping[str, object], read: Read) -> Stream:
    """Change fields of a stream's `Config`, and relearn its state if the settings need that."""
    config, progress = stream.config.model_copy(update=changes), stream.progress
    settings = config.parsed()
    if progress.count and progress.newest_time == UNTIMED:
        settings.check_untimed()
    restructured = progress.count and settings.structure != stream.detector.settings.structure
    retained = await read(0, ALL_ROWS) if restructured else None
    await await_kernels(settings)
    return await in_thread(RELEARNING if retained else SHORT, stream.configured, config, retained)
