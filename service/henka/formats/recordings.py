"""What a detector read along a block's rows, as it is stored among that block's events."""

from typing import Literal, NamedTuple

from pydantic import BaseModel
from pydantic_core import from_json

from henka.formats.compression import decompressed
from henka.schema.model import FindingView


class Standing(NamedTuple):
    """The readings that seldom change, as they stand from one index on."""

    since: int
    threshold_bits: float
    latent_dimension: int | None
    latent_provisional: bool
    settled_dimension: int | None


class RecordingRecord(BaseModel, frozen=True):
    """A new field needs a default. Raise `format` only if a field goes or changes its meaning."""

    type: Literal["recording"] = "recording"
    format: Literal[1] = 1
    start: int
    codes: str  # the two columns of `readings.Codes`, compressed
    standings: tuple[Standing, ...]
    findings: tuple[FindingView, ...]


def recordings_in(events: bytes) -> list[RecordingRecord]:
    """Find the recordings that this release can read in a block's list of events."""
    return [
        RecordingRecord.model_validate(fields)
        for fields in from_json(decompressed(events))
        if (fields.get("type"), fields.get("format")) == ("recording", 1)
    ]
