"""Decodes request bodies: small ones in the worker, and large ones in a process of their own."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from fastapi import Request

from henka.api.bodies import B, json_bytes
from henka.api.offload.json_jobs import decode_model
from henka.api.services import services

T = TypeVar("T")

INLINE_BYTES = 2**17  # a parser gets through this in a few milliseconds, however the body is built


async def decoded_json(request: Request, job: Callable[[bytes], Iterator[T]]) -> Iterator[T]:
    """Run a job on a request's body. Its errors may come only while its items are taken."""
    body = json_bytes(request)
    return await services(request).decoder.run(job, body) if len(body) > INLINE_BYTES else job(body)


async def read_body(request: Request, kind: type[B]) -> B:
    return next(await decoded_json(request, partial(decode_model, kind)))
