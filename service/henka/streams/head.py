"""A stream's head: the small record that lists and status pages read, with no detector loaded.

Its configuration is written with each snapshot, and its progress with every commit. An extension
adds only a patch to that.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import AliasChoices, BaseModel, Field

from henka.detection.readings import Readings
from henka.formats.settings import decode_settings
from henka.schema.settings import Settings
from henka.schema.streams import Status, StreamView
from henka.schema.times import UNTIMED, to_datetime
from henka.streams.expected import Expected
from henka.streams.rhythm import Rhythm
from henka_kernels.rhythm import Steps

# A new field in a head needs only a default. Raise this if one goes or changes its meaning.
HEAD_FORMAT = 1
OBJECT_BYTES = 6000


class Config(BaseModel, frozen=True, extra="allow"):
    """It is stored as JSON. Fields and settings of a later release are passed over, but kept."""

    format: int = HEAD_FORMAT
    snapshot_format: int = 1  # of the stored snapshot, so that old ones are found without a load
    incarnation: str  # begins each alarm's id, and differs in a recreated stream
    settings: dict[str, Any] = {}  # only those that the user gave
    defaults: dict[str, Any] = {}  # those that rules gave a series, where the user gave none
    # Whether it is deleted when its series has vanished. It is stored under a name that release
    # 7927504 does not know. That reads no patches, so during an upgrade it would find it idle.
    expires: bool = Field(
        default=False,
        validation_alias=AliasChoices("may_expire", "expires"),
        serialization_alias="may_expire",
    )
    is_counter: bool = False  # how a series is read, where neither rules nor the user have said
    source: str = ""  # identifies the query that feeds it, if one does
    labels: dict[str, str] = {}
    channels: tuple[str, ...] = ()  # empty for one channel
    expected: tuple[Expected, ...] = ()  # the alarms that people have called normal

    def parsed(self) -> Settings:
        """Work out the settings that are in force."""
        return decode_settings({"counter": self.is_counter} | self.defaults | self.settings)

    @property
    def size_bytes(self) -> int:
        """About the memory that it takes, with the other small objects that any stream has."""
        texts = sum(len(name) + len(text) + 120 for name, text in self.labels.items())
        return OBJECT_BYTES + texts


class Hold(NamedTuple):
    """For how long a stream's held samples wait for those before them."""

    since: float  # by the server's clock
    seconds: float

    def is_over(self, watched_since: float, now: float) -> bool:
        """Count only the time since `watched_since`, before which no server may have listened."""
        return now >= max(self.since, watched_since) + self.seconds


@dataclass(slots=True, kw_only=True)
class Progress:
    """Treat it as frozen. One is made for every commit, and freezing the class would slow that."""

    count: int = 0
    alarm_count: int = 0
    newest_time: int = UNTIMED
    arrived: float | None = None  # when the last observation came, by the server's clock
    rhythm: Rhythm = Rhythm()  # noqa: RUF009
    steps: Steps = (0.0, 0.0)  # between its rows' own times
    has_ended: bool = False  # whether its last rows were backfill, or a stale marker followed them
    absence: Any = None  # the stored form of its `absent` alarm, until that ends
    # Only the latest change and the latest spike can be revised. These say where the latest
    # backfilled one of each was raised.
    backfilled: int | None = None
    backfilled_spike: int | None = None
    lowered: tuple[int, ...] = ()  # where its latest expected alarms were raised
    # In an untimed stream, the start and stop of the last rows of each of the latest producers.
    producers: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    replica: str = ""  # the one that a series is taken from, where several servers send it
    hold: Hold | None = None
    waiting: Any = None  # what the stream's intake keeps between requests, as JSON
    readings: Readings = field(default_factory=Readings)

    def status(self, now: float) -> Status:
        waited = now - (self.arrived or now)
        if self.absence or (self.rhythm.interval and waited > self.rhythm.patience):
            return "silent"
        return "warming" if self.readings.warming else "live"


def view_of(name: str, config: Config, progress: Progress) -> StreamView:
    return StreamView(**view_fields(name, config, progress, config.parsed()))


def view_fields(
    name: str, config: Config, progress: Progress, settings: Settings
) -> dict[str, Any]:
    """List a `StreamView`'s fields, for replies that need not pay for checking them."""
    readings = progress.readings
    return {
        "name": name,
        "incarnation": config.incarnation,
        "labels": config.labels,
        "count": progress.count,
        "status": progress.status(time.time()),
        "order": readings.order,
        "channels": list(config.channels) or None,
        "latent_dimension": readings.latent_dimension,
        "latent_provisional": readings.latent_provisional,
        "channel_orders": readings.channel_orders,
        "period": readings.period,
        "channel_periods": readings.channel_periods,
        "young": readings.young,
        "evidence_bits": readings.evidence_bits,
        "threshold_bits": readings.threshold_bits,
        "segment_start_index": readings.segment_start_index,
        "expected": [each.alarm_id for each in config.expected],
        "alarm_count": progress.alarm_count,
        "newest_time": to_datetime(progress.newest_time),
        "settings": vars(settings),
    }
