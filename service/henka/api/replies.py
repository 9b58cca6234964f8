"""Writes JSON replies of any size in pieces, so that other requests are served in between."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_json
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from henka.api.connections import UNSENT_KEY
from henka.turns import in_turns, take_turn

PIECE_BYTES = 2**13
PIECE_OBJECTS = 64
SEND_BYTES = 2**17
MEDIA_TYPE = "application/json"


class Converted(NamedTuple):
    """A JSON array that is made from slices of `items` as it is written."""

    items: Any
    convert: Callable[[Any], list[Any]]


async def json_reply(content: BaseModel | Mapping[str, Any], status: int = 200) -> Response:
    """Build a reply. This empties the lists in `content`, so that they too are freed in turns."""
    return await reply_of(_object_pieces(dict(content)), status)


async def reply_of(
    pieces: Iterable[bytes], status: int = 200, media_type: str = MEDIA_TYPE
) -> Response:
    chunks = deque([bytearray()])
    async for piece in in_turns(pieces):
        if len(chunks[-1]) >= SEND_BYTES:
            chunks.append(bytearray())
        chunks[-1] += piece
    return _Chunks(chunks, status, media_type)


def sliced(text: bytes) -> Iterator[bytes]:
    return (text[start : start + SEND_BYTES] for start in range(0, len(text), SEND_BYTES))


def _object_pieces(fields: dict[str, Any]) -> Iterator[bytes]:
    if not any(value and type(value) in (list, Converted) for value in fields.values()):
        yield to_json(fields)
        return
    for position, (name, value) in enumerate(fields.items()):
        yield b'%b"%b":' % (b"," if position else b"{", name.encode())
        if type(value) is list and value and type(value[0]) is dict:  # these may hold long lists
            yield from _objects_pieces(value)
        elif type(value) in (list, Converted):
            yield from _array_pieces(value)
        else:
            yield to_json(value)
    yield b"}"


def _objects_pieces(objects: list[dict[str, Any]]) -> Iterator[bytes]:
    """Write an array of objects, several at once where none of them holds a list."""
    before = b"["
    while objects:
        some, objects[:PIECE_OBJECTS] = objects[:PIECE_OBJECTS], []
        if {list, Converted}.isdisjoint(map(type, chain.from_iterable(map(dict.values, some)))):
            yield before + to_json(some)[1:-1]
        else:
            for place, each in enumerate(some):
                yield b"," if place else before
                yield from _object_pieces(each)
        before = b","
    yield b"]"


def _array_pieces(array: list[Any] | Converted) -> Iterator[bytes]:
    """Write an array in slices, each as long as the last suggests will fill a piece."""
    yield b"["
    start, count = 0, 1
    while True:
        if isinstance(array, Converted):
            items = array.convert(array.items[start : start + count])
        else:
            items, array[:count] = array[:count], []
        if not items:
            break
        text = to_json(items)
        yield b"," * bool(start) + text[1:-1]
        start, count = start + count, min(4 * count, 1 + count * PIECE_BYTES // len(text))
    yield b"]"


class _Chunks(Response):
    """A reply that is sent a chunk at a time, and tells its connection how much is left."""

    def __init__(self, chunks: deque[bytearray], status: int, media_type: str) -> None:
        self._chunks, self._length = chunks, sum(map(len, chunks))
        super().__init__(None, status, {"Content-Length": str(self._length)}, media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[UNSENT_KEY] = self._length
        await send(
            {"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers}
        )
        while True:
            body = bytes(self._chunks.popleft())
            scope[UNSENT_KEY] -= len(body)
            await send(
                {"type": "http.response.body", "body": body, "more_body": bool(self._chunks)}
            )
            if not self._chunks:
                return
            await take_turn()
