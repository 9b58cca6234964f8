"""The request bodies of markers and silences."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from henka.api.bodies import Body, Time
from henka.schema.errors import InvalidInputError
from henka.schema.incidents import Marker, Silence
from henka.schema.names import (
    MAX_EVENT_LABEL_BYTES,
    MAX_LABELS,
    LabelName,
    LabelValue,
    labels_for_events,
)
from henka.schema.selectors import checked_for_cost

MAX_TEXT_CHARS = 1000
MAX_SECONDS = 32_503_680_000  # the year 3000; a larger number is milliseconds

Key = Annotated[
    str | None,
    Field(pattern=r"^[A-Za-z0-9_-]{1,64}$", description="Ends its id, so a retry adds no other."),
]

Match = Annotated[str, Field(max_length=MAX_TEXT_CHARS), AfterValidator(checked_for_cost)]


class NewMarker(Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"text": "deploy 1.4.2", "labels": {"job": "web"}}]}
    )

    text: Annotated[str, Field(min_length=1, max_length=MAX_TEXT_CHARS)]
    time: Time | None = Field(default=None, description="By default, now.")
    labels: dict[LabelName, LabelValue] = Field(default={}, max_length=MAX_LABELS)
    key: Key = None

    def to_marker(self, marker_id: str, now: datetime) -> Marker:
        if labels_for_events(self.labels) != self.labels:  # each revision of an incident has them
            raise InvalidInputError("labels", f"take over {MAX_EVENT_LABEL_BYTES:,} bytes in all")
        time = now if self.time is None else _utc("time", self.time)
        return Marker(id=marker_id, text=self.text, time=time, labels=self.labels)


class NewSilence(Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"match": 'job="web"', "ends": "2030-01-01T00:00:00Z"}]}
    )

    match: Match
    starts: Time | None = Field(default=None, description="By default, now.")
    ends: Time
    comment: Annotated[str, Field(max_length=MAX_TEXT_CHARS)] = ""
    key: Key = None

    def to_silence(self, silence_id: str, now: datetime) -> Silence:
        starts = now if self.starts is None else _utc("starts", self.starts)
        if (ends := _utc("ends", self.ends)) <= starts:
            raise InvalidInputError("ends", "must be later than starts, which by default is now")
        return Silence(
            id=silence_id, match=self.match, starts=starts, ends=ends, comment=self.comment
        )


def _utc(field: str, time: float | datetime) -> datetime:
    seconds = time.timestamp() if isinstance(time, datetime) else time
    if not 0 <= seconds < MAX_SECONDS:
        raise InvalidInputError(field, "must be from 1970 to 2999; a number is Unix seconds")
    return datetime.fromtimestamp(seconds, UTC)
