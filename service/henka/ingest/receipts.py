"""What came of a request's changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from henka.schema.alarms import Alarm
from henka.schema.settings import Settings
from henka.streams.head import Config, Progress, view_fields
from henka.streams.stream import Stream


@dataclass(slots=True)
class Receipt:
    """What came of one intake. It holds no detector, so a request can keep thousands."""

    name: str
    config: Config
    progress: Progress
    settings: Settings
    accepted: int
    alarms: Sequence[Alarm]  # and revisions, those that the duplicates led to included
    duplicates: int = 0
    skipped: Mapping[str, int] | None = None

    @classmethod
    def of(cls, stream: Stream, accepted: int, events: Sequence[Alarm]) -> Self:
        settings = stream.detector.settings
        return cls(stream.name, stream.config, stream.progress, settings, accepted, events)

    @property
    def stream(self) -> dict[str, Any]:
        return view_fields(self.name, self.config, self.progress, self.settings)
