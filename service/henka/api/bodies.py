"""Request bodies. They are validated straight from JSON, in a fraction of FastAPI's usual time."""

import re
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import core_schema

from henka.api.admission import BODY_KEY
from henka.schema.batch import MAX_CHANNELS, MAX_ROWS, TOO_MANY_ROWS, Batch
from henka.schema.errors import InvalidInputError
from henka.schema.names import MAX_LABELS, NAME, LabelName, LabelValue
from henka.schema.observations import MAX_SECONDS_AHEAD, pack_row, plain_micros, unpack_rows
from henka.schema.settings import (
    AbsentAfter,
    Counter,
    Direction,
    FalseAlarmEvery,
    FrontierSize,
    MaxLatentDimension,
    MaxOrder,
    MinChange,
    OrderTransitions,
    PagesAlone,
    Period,
    Spikes,
)

MAX_BATCH_ROWS = 100_000
MAX_PLAIN_ROWS = 32  # beyond these, NumPy is quicker than a loop
MAX_STREAMS = 10_000  # in one request

# The pattern refuses a quoted number, which pydantic would read as seconds or as milliseconds.
_RFC_3339 = core_schema.chain_schema(
    [
        core_schema.str_schema(pattern=r"^\d{4}-"),
        core_schema.datetime_schema(strict=False, tz_constraint="aware"),
    ]
)
_TIME = core_schema.union_schema(
    [core_schema.float_schema(allow_inf_nan=False, strict=True), _RFC_3339],
    mode="left_to_right",
    custom_error_type="time",
    custom_error_message="must be Unix seconds, or an RFC 3339 time with an offset, "
    "such as 2026-03-01T12:00:00Z",
)
Time = Annotated[
    float | datetime,
    GetPydanticSchema(lambda *_: _TIME),
    WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "string", "format": "date-time"}]}),
]
_NUMBER = core_schema.nullable_schema(core_schema.float_schema(allow_inf_nan=False, strict=True))
_OBSERVATION = core_schema.union_schema(
    [
        _NUMBER,
        core_schema.list_schema(_NUMBER, max_length=MAX_CHANNELS, fail_fast=True),
        core_schema.dict_schema(core_schema.str_schema(), _NUMBER, max_length=MAX_CHANNELS),
    ],
    mode="left_to_right",
    custom_error_type="observation",
    custom_error_message="must be a finite number, null for a missing one, "
    f"or a row or object of up to {MAX_CHANNELS} such",
)
Observation = Annotated[
    float | list[float | None] | dict[str, float | None] | None,
    GetPydanticSchema(lambda *_: _OBSERVATION),
]
_BATCH_LIMITS = Field(min_length=1, max_length=MAX_BATCH_ROWS, fail_fast=True)


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class Observations(Body):
    """Either `value` or `values`: numbers, rows, or objects of channels. Null is missing."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"values": [41.5, None, 43.0]}]})

    value: Observation = None
    timestamp: Time | None = None
    values: Annotated[list[Observation], _BATCH_LIMITS] | None = None
    timestamps: Annotated[list[Time], _BATCH_LIMITS] | None = None
    channels: Annotated[list[str], Field(max_length=MAX_CHANNELS, fail_fast=True)] | None = Field(
        default=None, description="The names of the columns, when an observation is a row."
    )
    start_index: Annotated[int, Field(ge=0, le=2**53)] | None = Field(
        default=None, description="The index of the first observation. It makes a retry harmless."
    )
    backfill: bool = Field(
        default=False, description="This is history: record its alarms, but page nobody."
    )

    def max_cells(self) -> int:
        """Return an upper bound on the number of values, once every row has every channel.

        This does not build the rows, so it costs no more than parsing them did.
        """
        if not self.values:
            return 1
        names = {name for row in self.values if type(row) is dict for name in row}
        widths = (len(row) for row in self.values if type(row) is list)
        return len(self.values) * max(1, len(names), len(self.channels or ()), *widths)

    def plain_rows(self) -> bytes | None:
        """Pack a few valid numbers, the commonest body, without NumPy. Any other gives None."""
        if self.channels is not None:
            return None
        if not (self.values or self.timestamps):
            return _plain_row(self.value, self.timestamp)
        values, is_single = (
            self.values or (),
            self.timestamp is not None or "value" in self.model_fields_set,
        )
        times: Sequence[Any] = self.timestamps or (None,) * len(values)
        if is_single or not len(times) == len(values) <= MAX_PLAIN_ROWS:
            return None
        rows = list(filter(None, map(_plain_row, values, times)))
        return b"".join(rows) if len(rows) == len(values) else None

    def to_batch(self) -> Batch:
        """Check that the fields given belong together, and build the batch."""
        if rows := self.plain_rows():
            return Batch(unpack_rows(1, rows))
        single = self.value is not None or "value" in self.model_fields_set
        if single == (self.values is not None):
            raise InvalidInputError("body", "needs either value or values")
        if single and self.timestamps is not None:
            raise InvalidInputError("timestamps", "goes with values; use timestamp with value")
        if not single and self.timestamp is not None:
            raise InvalidInputError("timestamp", "goes with value; use timestamps with values")
        if not single:
            return self._batch_of_rows(self.values or [], self.timestamps)
        try:
            return self._batch_of_rows(
                [self.value], None if self.timestamp is None else [self.timestamp]
            )
        except InvalidInputError as error:
            # Name the singular field that the client sent: `value`, and not `values.0`.
            field = re.sub(r"^(value|timestamp)s(\.0)?", r"\1", error.field)
            raise InvalidInputError(field, error.reason) from None

    def _batch_of_rows(self, values: list[Any], timestamps: Any) -> Batch:
        """Build a batch from a list of observations. Among rows, a null is a row of nulls."""
        kinds = set(map(type, values))
        if len(values) > MAX_ROWS and (self.channels or {dict, list} & kinds):
            raise InvalidInputError("values", TOO_MANY_ROWS)
        first = next(row for row in values if type(row) is list) if list in kinds else self.channels
        if first is not None:
            values = [[None] * len(first) if row is None else row for row in values]
        return _refuse_future_times(Batch.of(values, timestamps, self.channels))


def _plain_row(value: Any, timestamp: Any) -> bytes | None:
    micros = plain_micros(value, timestamp)
    if micros is None or micros > (time.time() + MAX_SECONDS_AHEAD) * 1e6:
        return None
    return pack_row(value, micros)


def _refuse_future_times(batch: Batch) -> Batch:
    times, latest = batch.rows["time"], (time.time() + MAX_SECONDS_AHEAD) * 1e6
    if times.max() > latest:
        raise InvalidInputError(
            f"timestamps.{(times > latest).argmax()}",
            "is over a day ahead of the server's clock; Unix times are in seconds",
        )
    return batch


class StreamObservations(Observations):
    """What a post to one stream holds, with that stream's name."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "db.cpu", "value": 0.4}]})

    name: Annotated[str, Field(pattern=NAME)]


Entry = TypeVar("Entry")


class _Several(Body, Generic[Entry]):
    streams: Annotated[list[Entry], Field(min_length=1, max_length=MAX_STREAMS, fail_fast=True)]


class ManyObservations(_Several[StreamObservations]):
    """No stream may come twice."""


class UncheckedObservations(_Several[Any]):
    """A request with unvalidated entries. If one is invalid, the others can still be applied."""


class SettingsChange(Body):
    """Null restores a default."""

    false_alarm_every: FalseAlarmEvery | None = None
    min_change: MinChange | None = None
    direction: Direction | None = None
    spikes: Spikes | None = None
    absent_after: AbsentAfter | None = None
    pages_alone: PagesAlone | None = None
    period: Period | None = None
    counter: Counter | None = None
    max_order: MaxOrder | None = None
    order_transitions: OrderTransitions | None = None
    frontier_size: FrontierSize | None = None
    max_latent_dimension: MaxLatentDimension | None = None
    channel_orders: bool | None = None


class StreamChange(Body):
    """What is left out stays as it is."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"settings": {"false_alarm_every": 1000000}, "labels": {"team": "web"}}]
        }
    )

    settings: SettingsChange = Field(default_factory=SettingsChange)
    labels: dict[LabelName, LabelValue | None] = Field(
        default={}, max_length=2 * MAX_LABELS, description="Null removes a label."
    )


B = TypeVar("B", bound=Body)


def documented_body(kind: type[Body]) -> dict[str, Any]:
    """Return the OpenAPI request body for a route that parses its body itself."""
    schema = {"$ref": f"#/components/schemas/{kind.__name__}"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def json_bytes(request: Request) -> bytes:
    """Return a request's body, or `{}` if it is empty. Refuse any but uncompressed JSON."""
    body: bytes = request.scope[BODY_KEY]
    headers = dict(request.scope["headers"])
    media_type = headers.get(b"content-type", b"").partition(b";")[0]
    if body and media_type.strip().lower() != b"application/json":
        raise HTTPException(415, "send the body with Content-Type: application/json")
    if body and headers.get(b"content-encoding", b"identity").lower() != b"identity":
        raise HTTPException(415, "send the body without a Content-Encoding")
    return body or b"{}"


def parse_body(kind: type[B], text: bytes) -> B:
    """Validate JSON against a model. Malformed JSON leads to a 400, and invalid fields to a 422."""
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        errors = error.errors(include_url=False, include_input=False)
        if errors[0]["type"] == "json_invalid":
            raise HTTPException(400, f"body: {errors[0]['msg']}") from None
        raise RequestValidationError([{**e, "loc": ("body", *e["loc"])} for e in errors]) from None
