"""A stream's settings."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from henka.streams.errors import InvalidInputError


def _whole(value: Any) -> Any:
    """1e6 is a fine way to write a count."""
    is_whole = isinstance(value, np.integer) or (isinstance(value, float) and value.is_integer())
    return int(value) if is_whole else value


_WHOLE = BeforeValidator(_whole)
FalseAlarmEvery = Annotated[
    int,
    Field(ge=100, le=10**15, description="At most one false alarm in this many observations."),
    _WHOLE,
]
MaxOrder = Annotated[
    int, Field(ge=0, le=32, description="The highest autoregressive order considered."), _WHOLE
]
FrontierSize = Annotated[
    int, Field(ge=8, le=64, description="How many candidate change times are kept."), _WHOLE
]
MaxLatentDimension = Annotated[
    int, Field(ge=0, le=16, description="The most hidden factors considered."), _WHOLE
]
TRACKED_BY_DEFAULT = 16


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    false_alarm_every: FalseAlarmEvery = 50_000
    max_order: MaxOrder = 8
    frontier_size: FrontierSize = 16
    max_latent_dimension: MaxLatentDimension = 5
    channel_orders: bool | None = Field(
        default=None, description="Whether to track each channel's order. Null: for up to 16."
    )

    def tracked(self, channels: int) -> int:
        """How many of so many channels have a tracker of their own."""
        wanted = (
            channels <= TRACKED_BY_DEFAULT if self.channel_orders is None else self.channel_orders
        )
        return channels if wanted else 0

    @property
    def structure(self) -> tuple[object, ...]:
        """The settings that shape the state: a change to one means a rebuild."""
        return self.max_order, self.frontier_size, self.max_latent_dimension, self.channel_orders


def parse_settings(given: Mapping[str, Any]) -> Settings:
    """None stands for the default."""
    for name in given.keys() - Settings.model_fields.keys():
        raise InvalidInputError(name, f"no such setting; use {', '.join(Settings.model_fields)}")
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInputError(str(first["loc"][0]), first["msg"]) from None
