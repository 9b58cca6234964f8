"""Runs a detector over a whole series at once."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel

from henka.detection.detector import Detector
from henka.detection.readings import Readings
from henka.schema.alarms import Alarm, last_revisions


class Result(BaseModel, frozen=True):
    count: int
    order: int
    latent_dimension: int | None
    channel_orders: dict[str, int] | None
    period: float | None
    alarms: list[Alarm]

    @classmethod
    def of(cls, count: int, final: Detector | Readings, events: list[Alarm]) -> Self:
        return cls(
            count=count,
            order=final.order,
            latent_dimension=final.latent_dimension,
            channel_orders=final.channel_orders,
            period=final.period,
            alarms=last_revisions(events),
        )


def detect(
    values: Any, timestamps: Any = None, channels: Sequence[str] | None = None, **settings: Any
) -> Result:
    """Find the alarms that a live stream of this series would raise, each as last revised.

    The arguments are those of `Detector.update` and of `Detector`.
    """
    detector = Detector(**settings)
    events = detector.update(values, timestamps, channels)
    return Result.of(detector.count, detector, events)
