"""A stream as users see it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from henka.schema.settings import Settings

Status = Literal["warming", "live", "silent"]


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
    expected: list[str] = Field(default=[], description="The alarms that were called normal.")
    alarm_count: int
    newest_time: datetime | None = Field(description="The last observation's time.")
    settings: Settings
