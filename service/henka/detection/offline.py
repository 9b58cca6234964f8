"""Runs a detector over a whole series at once."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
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


def compile_kernels() -> None:
    """Compile or load all the machine code that default settings need, so that no request waits."""
    noise = np.random.default_rng(0).normal(size=(64, 2))
    steps = np.arange(600)
    seasonal = 10 * np.sin(steps / 24 * 2 * np.pi) + np.random.default_rng(0).normal(size=600)
    detect(noise)
    detect(noise[:, 0] + 20 * (np.arange(64) > 40))
    detect(seasonal + 30 * (steps > 500), 60 * steps)
    detect(noise[:2, 0], counter=True)
