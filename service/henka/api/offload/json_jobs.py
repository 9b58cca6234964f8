"""Jobs that decode JSON bodies. What they yield is valid, and takes little memory."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json

from henka.api.bodies import (
    B,
    ManyObservations,
    Observations,
    StreamObservations,
    UncheckedObservations,
    parse_body,
)
from henka.api.problems import Problem, problem_of
from henka.ingest.appends import NO_TERMS, is_appendable, terms_of
from henka.schema.batch import MAX_CELLS, Batch
from henka.schema.errors import InvalidInputError


class Posted(NamedTuple):
    """Observations for one stream."""

    batch: Batch
    start_index: int | None
    backfill: bool


# One entry of a request to many streams: its name if it has one, its packed terms and rows as in
# `Appends`, and its post or its problem if it is no append. It is a plain tuple, for speed.
Entry = tuple[str | None, bytes, bytes, Posted | Problem | None]


def decode_model(kind: type[B], text: bytes) -> Iterator[B]:
    yield parse_body(kind, text)


def decode_post(text: bytes) -> Iterator[Posted]:
    yield _posted(parse_body(Observations, text))


def decode_posts(producer: str, text: bytes) -> Iterator[Entry]:
    """Decode a request to many streams."""
    entries: list[Any]
    try:
        entries = parse_body(ManyObservations, text).streams
    except RequestValidationError:
        entries = parse_body(UncheckedObservations, text).streams
    names, cells = list(map(_name_of, entries)), 0
    if len(set(names)) < len(names):
        for commonest, times in Counter(filter(None, names)).most_common(1):
            if times > 1:
                raise InvalidInputError("streams", f"has {commonest} twice; give it one entry")
    for name, entry in zip(names, entries, strict=True):
        try:
            if type(entry) is not StreamObservations:
                entry = parse_body(StreamObservations, to_json(entry))
            if (cells := cells + entry.max_cells()) > MAX_CELLS:
                break
            yield _entry_of(entry, producer)
        except (RequestValidationError, InvalidInputError) as error:
            yield name, NO_TERMS, b"", problem_of(error)
    if cells > MAX_CELLS:
        reason = f"has over {MAX_CELLS:,} values, with absent channels counted; split the request"
        raise InvalidInputError("streams", reason)


def _entry_of(body: StreamObservations, producer: str) -> Entry:
    if not (rows := body.plain_rows()):
        if not is_appendable((posted := _posted(body)).batch):
            return body.name, NO_TERMS, b"", posted
        rows = posted.batch.rows.tobytes()
    terms = terms_of(len(body.values or [None]), body.start_index, body.backfill, producer)
    return body.name, terms, rows, None


def _posted(body: Observations) -> Posted:
    return Posted(body.to_batch(), body.start_index, body.backfill)


def _name_of(entry: Any) -> str | None:
    """Return an entry's stream name, if it has one, even if the entry is invalid."""
    if type(entry) is StreamObservations:
        return entry.name
    name = entry.get("name") if isinstance(entry, dict) else None
    return name[:201] if isinstance(name, str) else None
