"""Reads and writes the stored form of a stream's head."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from henka.detection.readings import Readings
from henka.schema.errors import DamagedStreamError
from henka.store.protocol import Head, StoreError
from henka.streams.head import HEAD_FORMAT, Config, Hold, Progress
from henka.streams.patches import patched, split_status
from henka.streams.rhythm import Rhythm


class NewerStreamError(StoreError):
    """A later release has written the stream, so only a server of that release can use it."""

    def __init__(self, name: str, reason: object) -> None:
        super().__init__(f"stream {name} needs a later Henka: {reason}")


UNREADABLE = (DamagedStreamError, NewerStreamError)


class _ProgressRecord(TypedDict, total=False):
    """One flat JSON object. Nulls are left out, and unknown fields are passed over."""

    count: int
    alarm_count: int
    newest_time: int
    arrived: float | None
    interval: float  # with the next two, the rhythm
    longest_wait: float
    beats: float
    steps: tuple[float, float] | None
    has_ended: bool | None
    absence: Any
    lowered: tuple[int, ...] | None
    backfilled: int | None
    backfilled_spike: int | None
    producers: Mapping[str, tuple[int, int]] | None
    replica: str | None
    hold: Hold | None
    waiting: Any
    warming: bool
    order: int
    channel_orders: dict[str, int] | None
    latent_dimension: int | None
    latent_provisional: bool
    period: float | None
    channel_periods: dict[str, float] | None
    young: bool
    evidence_bits: float
    threshold_bits: float
    segment_start: int


_PROGRESS = TypeAdapter(_ProgressRecord)


def encode_config(config: Config) -> bytes:
    return config.model_dump_json(by_alias=True).encode()


def encode_progress(progress: Progress) -> bytes:
    readings = progress.readings
    record: _ProgressRecord = {
        "count": progress.count,
        "alarm_count": progress.alarm_count,
        "newest_time": progress.newest_time,
        "arrived": progress.arrived,
        "interval": progress.rhythm.second,
        "longest_wait": progress.rhythm.longest,
        "beats": progress.rhythm.beats,
        "steps": progress.steps if progress.steps[0] else None,
        "has_ended": progress.has_ended or None,
        "absence": progress.absence,
        "lowered": progress.lowered or None,
        "backfilled": progress.backfilled,
        "backfilled_spike": progress.backfilled_spike,
        "producers": progress.producers or None,
        "replica": progress.replica or None,
        "hold": progress.hold,
        "waiting": progress.waiting,
        "warming": readings.warming,
        "order": readings.order,
        "channel_orders": readings.channel_orders,
        "latent_dimension": readings.latent_dimension,
        "latent_provisional": readings.latent_provisional,
        "period": readings.period,
        "channel_periods": readings.channel_periods,
        "young": readings.young,
        "evidence_bits": readings.evidence_bits,
        "threshold_bits": readings.threshold_bits,
        "segment_start": readings.segment_start_index,
    }
    return _PROGRESS.serializer.to_json(record, exclude_none=True)


def read_head(head: Head) -> tuple[Config, Progress]:
    """Decode both parts of a head. Raises one of `UNREADABLE` if it cannot."""
    try:
        config = Config.model_validate_json(head.config)
        if config.format > HEAD_FORMAT:
            raise NewerStreamError(head.name, f"its head has format {config.format}")
    except ValueError:
        raise DamagedStreamError(head.name) from None
    return config, read_progress(head)


def read_progress(head: Head) -> Progress:
    try:
        text, patch = split_status(head.status)
        progress = _progress_of(_PROGRESS.validate_json(text))
        return progress if patch is None else patched(progress, patch)
    except (ValueError, LookupError):
        raise DamagedStreamError(head.name) from None


def _progress_of(record: _ProgressRecord) -> Progress:
    readings = Readings(
        warming=record["warming"],
        order=record["order"],
        channel_orders=record.get("channel_orders"),
        latent_dimension=record.get("latent_dimension"),
        latent_provisional=record["latent_provisional"],
        period=record.get("period"),
        channel_periods=record.get("channel_periods"),
        young=record["young"],
        evidence_bits=record["evidence_bits"],
        threshold_bits=record["threshold_bits"],
        segment_start_index=record["segment_start"],
    )
    return Progress(
        count=record["count"],
        alarm_count=record["alarm_count"],
        newest_time=record["newest_time"],
        arrived=record.get("arrived"),
        rhythm=Rhythm(
            record.get("longest_wait", record["interval"]),
            record["interval"],
            record.get("beats", 0),
        ),
        steps=record.get("steps") or (0.0, 0.0),
        has_ended=bool(record.get("has_ended")),
        absence=record.get("absence"),
        lowered=record.get("lowered") or (),
        backfilled=record.get("backfilled"),
        backfilled_spike=record.get("backfilled_spike"),
        producers=record.get("producers") or {},
        replica=record.get("replica") or "",
        hold=record.get("hold"),
        waiting=record.get("waiting"),
        readings=readings,
    )
