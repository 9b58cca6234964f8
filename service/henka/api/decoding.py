"""Decodes request bodies: small ones in the worker, and large ones in a process of their own."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from fastapi import Request

from henka.api.bodies import B, json_bytes
from henka.api.offload.json_jobs import decode_model
from henka.api.services import services

T = TypeVar("T")

# A parser gets through about this much in a few milliseconds, however the body is built.
INLINE_JSON_BYTES, INLINE_PROTOBUF_BYTES = 2**17, 2**20


async def decoded(
    request: Request, job: Callable[[bytes], Iterator[T]], body: bytes, is_large: bool
) -> Iterator[T]:
    """Run a job on a body. Its errors may come only while its items are taken."""
    return await services(request).decoder.run(job, body) if is_large else job(body)


async def decoded_json(request: Request, job: Callable[[bytes], Iterator[T]]) -> Iterator[T]:
    body = json_bytes(request)
    return await decoded(request, job, body, len(body) > INLINE_JSON_BYTES)


async def read_body(request: Request, kind: type[B]) -> B:
    return next(await decoded_json(request, partial(decode_model, kind)))
