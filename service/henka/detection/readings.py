"""The figures that sum up a detector at one moment."""

from dataclasses import dataclass


@dataclass(slots=True, kw_only=True)
class Readings:
    """Treat it as frozen. One is made for every commit, and freezing the class would slow that.

    The defaults are those of a stream without observations. `Detector` explains each field.
    """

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
    segment_start_index: int = 0
