"""A whole series at once."""

from typing import Any, Self

from numpy.typing import ArrayLike
from pydantic import BaseModel

from henka.streams.alarms import Alarm, last_revisions
from henka.streams.detector import Detector


class Result(BaseModel, frozen=True):
    count: int
    order: int
    latent_dimension: int | None
    alarms: list[Alarm]

    @classmethod
    def of(cls, detector: Detector, events: list[Alarm]) -> Self:
        return cls(
            count=detector.count,
            order=detector.order,
            latent_dimension=detector.latent_dimension,
            alarms=last_revisions(events),
        )


def detect(values: ArrayLike, timestamps: Any = None, **settings: Any) -> Result:
    """The alarms that a live stream of this series would raise, each as last revised.

    The arguments are those of `Detector.update` and of `Detector`.
    """
    detector = Detector(**settings)
    return Result.of(detector, detector.update(values, timestamps))
