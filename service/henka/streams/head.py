"""What a store keeps in a stream's head, and the stream object that users read from it."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from henka.schema.errors import DamagedStreamError
from henka.schema.settings import Settings, parse_settings
from henka.schema.times import UNTIMED, to_datetime
from henka.store.protocol import Head

Status = Literal["warming", "live", "silent"]

SILENT_INTERVALS = 10
SILENT_SECONDS = 60.0  # at least, so that a burst of requests does not set the pace


class Config(BaseModel, frozen=True):
    incarnation: str  # begins each alarm's id, and differs in a recreated stream
    settings: dict[str, Any] = {}  # only those that the user gave
    defaults: dict[str, Any] = {}  # those that rules gave a series, where the user gave none
    expires: bool = False  # whether it goes when its series has vanished
    labels: dict[str, str] = {}
    channels: tuple[str, ...] = ()  # empty for one channel

    def parsed(self) -> Settings:
        return parse_settings(self.defaults | self.settings)


@dataclass(slots=True)
class Progress:
    """Never changed once made. Every commit writes one, and freezing would slow that."""

    count: int = 0
    alarm_count: int = 0
    newest_time: int = UNTIMED
    arrived: float | None = None  # by the server's clock
    interval: float = 0.0  # the longest recent wait for observations, in seconds; 0 if unknown
    backfilled: int | None = None  # where the latest backfilled alarm was raised
    waiting: Any = None  # what the stream's intake keeps between requests, as JSON
    # The rest are `Detector.readings`.
    warming: bool = True
    order: int = 0
    channel_orders: dict[str, int] | None = None
    latent_dimension: int | None = None
    latent_provisional: bool = False
    period: float | None = None
    channel_periods: dict[str, float] | None = None
    young: bool = True
    evidence_bits: float = 0.0
    threshold_bits: float = 0.0
    segment_start: int = 0

    def status(self, now: float) -> Status:
        patience = max(SILENT_INTERVALS * self.interval, SILENT_SECONDS)
        if self.interval and self.arrived is not None and now - self.arrived > patience:
            return "silent"
        return "warming" if self.warming else "live"


_PROGRESS = TypeAdapter(Progress)


def status_of(progress: Progress) -> bytes:
    return _PROGRESS.serializer.to_json(progress, exclude_none=True)


class StreamView(BaseModel, title="Stream", json_schema_serialization_defaults_required=True):
    name: str
    incarnation: str = Field(description="Begins its alarms' ids. A recreated stream has another.")
    labels: dict[str, str]
    count: int = Field(description="Observations so far, missing ones included.")
    status: Status
    order: int = Field(description="The autoregressive order of the current regime.")
    channels: list[str] | None = Field(description="Null for one channel.")
    latent_dimension: int | None = Field(
        description="Null for one channel, and before a first fit."
    )
    latent_provisional: bool = Field(description="Whether that dimension is still being learnt.")
    channel_orders: dict[str, int] | None = Field(description="Null unless channels are tracked.")
    period: float | None = Field(description="The season's length in observations, or null.")
    channel_periods: dict[str, float] | None = Field(description="Null for one channel.")
    young: bool = Field(description="Whether the stream is too young to know its cycle.")
    evidence_bits: float = Field(description="The evidence for a change at the last observation.")
    threshold_bits: float = Field(description="The evidence that an alarm needs.")
    segment_start_index: int = Field(description="The onset of the latest alarm, or 0.")
    alarm_count: int
    newest_time: datetime | None = Field(description="The last observation's time.")
    settings: Settings

    @classmethod
    def of(cls, head: Head) -> Self:
        config, progress = read_head(head)
        return cls(**view_fields(head.name, config, progress, config.parsed()))


def view_fields(
    name: str, config: Config, progress: Progress, settings: Settings
) -> dict[str, Any]:
    """A `StreamView`'s, for replies that need not pay for checking them."""
    return {
        "name": name,
        "incarnation": config.incarnation,
        "labels": config.labels,
        "count": progress.count,
        "status": progress.status(time.time()),
        "order": progress.order,
        "channels": list(config.channels) or None,
        "latent_dimension": progress.latent_dimension,
        "latent_provisional": progress.latent_provisional,
        "channel_orders": progress.channel_orders,
        "period": progress.period,
        "channel_periods": progress.channel_periods,
        "young": progress.young,
        "evidence_bits": progress.evidence_bits,
        "threshold_bits": progress.threshold_bits,
        "segment_start_index": progress.segment_start,
        "alarm_count": progress.alarm_count,
        "newest_time": to_datetime(progress.newest_time),
        "settings": vars(settings),
    }


def read_head(head: Head) -> tuple[Config, Progress]:
    try:
        return Config.model_validate_json(head.config), _PROGRESS.validate_json(head.status)
    except ValidationError:
        raise DamagedStreamError(head.name) from None
