"""A stream's settings, and the checks on what users give for them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError
from pydantic_core import PydanticCustomError

from henka.schema.durations import DURATION, EXAMPLES, seconds_in
from henka.schema.errors import InvalidInputError

DEFAULT_EVERY, LEAST_EVERY, MOST_EVERY = 50_000, 100, 10**15
LONGEST_PERIOD, LONGEST_PERIOD_DAYS = 4000, 13  # two cycles must fit what is retained
TRACKED_BY_DEFAULT = 16
_PERCENTAGE = r"^\d{1,6}(\.\d+)?%$"


def _whole(value: Any) -> Any:
    """Turn a whole float into an int, since 1e6 is a fine way to write a count."""
    is_whole = isinstance(value, np.integer) or (isinstance(value, float) and value.is_integer())
    return int(value) if is_whole else value


def _is_number(value: Any, least: float, most: float) -> bool:
    is_real = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    return is_real and least <= value <= most


def _every(value: Any) -> int | str:
    if isinstance(value, str) and seconds_in(value):
        return value
    if isinstance(count := _whole(value), int) and _is_number(count, LEAST_EVERY, MOST_EVERY):
        return count
    raise PydanticCustomError(
        "every", f"must be a whole number from 100 to 1e15, or a duration {EXAMPLES}"
    )


def _period(value: Any) -> float | str:
    if isinstance(value, str) and (
        value in ("auto", "off") or 0 < seconds_in(value) <= LONGEST_PERIOD_DAYS * 86_400
    ):
        return value
    if _is_number(value, 2, LONGEST_PERIOD):
        return float(value)
    raise PydanticCustomError(
        "period",
        f"must be auto, off, 2 to {LONGEST_PERIOD} observations, "
        f"or a duration such as 1d, of at most {LONGEST_PERIOD_DAYS}d",
    )


def _change(value: Any) -> float | str:
    if isinstance(value, str) and re.fullmatch(_PERCENTAGE, value):
        return value
    if _is_number(value, 0, 1e50):
        return float(value)
    raise PydanticCustomError("change", "must be a number from 0, or a percentage such as 10%")


_WHOLE = BeforeValidator(_whole)
_Duration = Annotated[str, Field(pattern=DURATION)]
FalseAlarmEvery = Annotated[
    int | str,
    PlainValidator(_every, Annotated[int, Field(ge=LEAST_EVERY, le=MOST_EVERY)] | _Duration),
    Field(description="At most one false alarm in this many observations, or in this duration."),
]
Period = Annotated[
    float | str,
    PlainValidator(
        _period,
        Literal["auto", "off"] | Annotated[float, Field(ge=2, le=LONGEST_PERIOD)] | _Duration,
    ),
    Field(description="The season's length, in observations or as a duration."),
]
MinChange = Annotated[
    float | str,
    PlainValidator(
        _change, Annotated[float, Field(ge=0)] | Annotated[str, Field(pattern=_PERCENTAGE)]
    ),
    Field(description="The least change worth an alarm: in the stream's units, or a percentage."),
]
Direction = Annotated[
    Literal["both", "up", "down"], Field(description="Which changes are worth an alarm.")
]
Counter = Annotated[
    bool, Field(description="Whether values are running totals, whose rate is what matters.")
]
OrderTransitions = Annotated[
    Literal["any", "adjacent"],
    Field(description="Which orders may follow a change. The thesis's are adjacent."),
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


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    false_alarm_every: FalseAlarmEvery = DEFAULT_EVERY
    min_change: MinChange = 0.0
    direction: Direction = "both"
    period: Period = "auto"
    counter: Counter = False
    max_order: MaxOrder = 8
    order_transitions: OrderTransitions = "any"
    frontier_size: FrontierSize = 16
    max_latent_dimension: MaxLatentDimension = 5
    channel_orders: bool | None = Field(
        default=None, description="Whether to track each channel's order. Null: for up to 16."
    )

    def tracked(self, channels: int) -> int:
        """Count the channels that get a tracker of their own, in a stream of this many."""
        wanted = (
            channels <= TRACKED_BY_DEFAULT if self.channel_orders is None else self.channel_orders
        )
        return channels if wanted else 0

    def check_untimed(self) -> None:
        """Raise `InvalidInputError` if a setting cannot apply to a stream without timestamps."""
        for name in ("false_alarm_every", "period"):
            if isinstance(value := getattr(self, name), str) and seconds_in(value):
                raise InvalidInputError(name, f"is {value}, and a duration needs timestamps")

    @property
    def structure(self) -> tuple[object, ...]:
        """The settings that shape the state: a change to one means a rebuild."""
        sizes = self.max_order, self.frontier_size, self.max_latent_dimension
        return *sizes, self.order_transitions, self.channel_orders, self.period, self.counter


def parse_settings(given: Mapping[str, Any]) -> Settings:
    """Check settings as a user gave them. None stands for the default."""
    for name in given.keys() - Settings.model_fields.keys():
        raise InvalidInputError(name, f"no such setting; use {', '.join(Settings.model_fields)}")
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInputError(str(first["loc"][0]), first["msg"]) from None
