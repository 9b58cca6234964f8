"""A stream's settings, and the validation of the values that users give for them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError
from pydantic_core import PydanticCustomError

from henka.schema.durations import DURATION, EXAMPLES, seconds_in
from henka.schema.errors import InvalidInputError

# The default and the bounds of `false_alarm_every`, in observations.
DEFAULT_EVERY, LEAST_EVERY, MOST_EVERY = 50_000, 100, 10**15
MAX_PERIOD_ROWS, MAX_PERIOD_DAYS = 4000, 13  # two cycles must fit in the retained history
MAX_AUTO_TRACKED_CHANNELS = 16  # up to this many, each channel gets its own tracker by default
_PERCENTAGE = r"^\d{1,6}(\.\d+)?%$"


def _int_if_whole(value: Any) -> Any:
    """Turn a whole float into an int, since 1e6 is a fine way to write a count."""
    is_whole = isinstance(value, np.integer) or (isinstance(value, float) and value.is_integer())
    return int(value) if is_whole else value


def _is_number(value: Any, least: float, most: float) -> bool:
    is_real = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    return is_real and least <= value <= most


def _checked_false_alarm_every(value: Any) -> int | str:
    if isinstance(value, str) and seconds_in(value):
        return value
    if isinstance(count := _int_if_whole(value), int) and _is_number(
        count, LEAST_EVERY, MOST_EVERY
    ):
        return count
    raise PydanticCustomError(
        "every", f"must be a whole number from 100 to 1e15, or a duration {EXAMPLES}"
    )


def _checked_period(value: Any) -> float | str:
    if isinstance(value, str) and (
        value in ("auto", "off") or 0 < seconds_in(value) <= MAX_PERIOD_DAYS * 86_400
    ):
        return value
    if _is_number(value, 2, MAX_PERIOD_ROWS):
        return float(value)
    raise PydanticCustomError(
        "period",
        f"must be auto, off, 2 to {MAX_PERIOD_ROWS} observations, "
        f"or a duration such as 1d, of at most {MAX_PERIOD_DAYS}d",
    )


def _checked_min_change(value: Any) -> float | str:
    if isinstance(value, str) and re.fullmatch(_PERCENTAGE, value):
        return value
    if _is_number(value, 0, 1e50):
        return float(value)
    raise PydanticCustomError("change", "must be a number from 0, or a percentage such as 10%")


def _checked_absent_after(value: Any) -> str:
    if isinstance(value, str) and (value in ("auto", "off") or seconds_in(value)):
        return value
    raise PydanticCustomError("absent", f"must be auto, off, or a duration {EXAMPLES}")


_INT_IF_WHOLE = BeforeValidator(_int_if_whole)
_Duration = Annotated[str, Field(pattern=DURATION)]
FalseAlarmEvery = Annotated[
    int | str,
    PlainValidator(
        _checked_false_alarm_every, Annotated[int, Field(ge=LEAST_EVERY, le=MOST_EVERY)] | _Duration
    ),
    Field(description="At most one false alarm in this many observations, or in this duration."),
]
Period = Annotated[
    float | str,
    PlainValidator(
        _checked_period,
        Literal["auto", "off"] | Annotated[float, Field(ge=2, le=MAX_PERIOD_ROWS)] | _Duration,
    ),
    Field(description="The season's length, in observations or as a duration."),
]
MinChange = Annotated[
    float | str,
    PlainValidator(
        _checked_min_change,
        Annotated[float, Field(ge=0)] | Annotated[str, Field(pattern=_PERCENTAGE)],
    ),
    Field(description="The least change worth an alarm: in the stream's units, or a percentage."),
]
Direction = Annotated[
    Literal["both", "up", "down"], Field(description="Which changes are worth an alarm.")
]
Spikes = Annotated[
    Literal["auto", "on", "off"],
    Field(description="Whether a few values far out raise an alarm. Auto: in timed streams."),
]
AbsentAfter = Annotated[
    str,
    PlainValidator(_checked_absent_after, Literal["auto", "off"] | _Duration),
    Field(description="How long a silence raises `absent`. Auto: ten usual waits, or a minute."),
]
PagesAlone = Annotated[
    bool, Field(description="Whether one notable alarm of this stream opens an incident.")
]
Counter = Annotated[
    bool, Field(description="Whether values are running totals, whose rate is what matters.")
]
OrderTransitions = Annotated[
    Literal["any", "adjacent"],
    Field(description="Which orders may follow a change. The thesis's are adjacent."),
]
MaxOrder = Annotated[
    int,
    Field(ge=0, le=32, description="The highest autoregressive order considered."),
    _INT_IF_WHOLE,
]
FrontierSize = Annotated[
    int, Field(ge=8, le=64, description="How many candidate change times are kept."), _INT_IF_WHOLE
]
MaxLatentDimension = Annotated[
    int, Field(ge=0, le=16, description="The most hidden factors considered."), _INT_IF_WHOLE
]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    false_alarm_every: FalseAlarmEvery = DEFAULT_EVERY
    min_change: MinChange = 0.0
    direction: Direction = "both"
    spikes: Spikes = "auto"
    absent_after: AbsentAfter = "auto"
    pages_alone: PagesAlone = True
    period: Period = "auto"
    counter: Counter = False
    max_order: MaxOrder = 8
    order_transitions: OrderTransitions = "any"
    frontier_size: FrontierSize = 16
    max_latent_dimension: MaxLatentDimension = 5
    channel_orders: bool | None = Field(
        default=None, description="Whether to track each channel's order. Null: for up to 16."
    )

    def tracked_channels(self, channels: int) -> int:
        """Count the channels that get a tracker of their own, in a stream of this many."""
        wanted = (
            channels <= MAX_AUTO_TRACKED_CHANNELS
            if self.channel_orders is None
            else self.channel_orders
        )
        return channels if wanted else 0

    def check_untimed(self) -> None:
        """Raise `InvalidInputError` if a setting cannot apply to a stream without timestamps."""
        for name in ("false_alarm_every", "period"):
            if isinstance(value := getattr(self, name), str) and seconds_in(value):
                raise InvalidInputError(name, f"is {value}, and a duration needs timestamps")

    @property
    def structure(self) -> tuple[object, ...]:
        """The settings that determine the state's structure. Changing one forces a rebuild."""
        sizes = self.max_order, self.frontier_size, self.max_latent_dimension
        return *sizes, self.order_transitions, self.channel_orders, self.period, self.counter


def parse_settings(given: Mapping[str, Any]) -> Settings:
    """Validate settings as a user gave them. A value of None selects the default."""
    for name in given.keys() - Settings.model_fields.keys():
        raise InvalidInputError(name, f"no such setting; use {', '.join(Settings.model_fields)}")
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInputError(str(first["loc"][0]), first["msg"]) from None
