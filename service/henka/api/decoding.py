"""Decodes request bodies: small ones in the worker, and large ones in a process of their own."""

import io
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import ParamSpec, TypeVar

from fastapi import HTTPException, Request
from isal import igzip, isal_zlib

from henka.api.admission import BODY_KEY, MAX_BODY_BYTES, count_decompressed
from henka.api.bodies import B, json_bytes
from henka.api.offload.json_jobs import decode_model
from henka.api.services import services

P = ParamSpec("P")
T = TypeVar("T")


async def run_job(
    request: Request, size: int, job: Callable[P, Iterator[T]], *args: P.args, **kwargs: P.kwargs
) -> Iterator[T]:
    """Run a job on so many bytes. Its errors may come only while its items are taken."""
    return await services(request).decoder.run_if_large(size, job, *args, **kwargs)


async def decoded_json(request: Request, job: Callable[[bytes], Iterator[T]]) -> Iterator[T]:
    body = json_bytes(request)
    return await run_job(request, len(body), job, body)


async def read_body(request: Request, kind: type[B]) -> B:
    return next(await decoded_json(request, partial(decode_model, kind)))


def decompressed_body(request: Request) -> bytes:
    """Undo a body's Content-Encoding, but no further than the limit on bodies."""
    body, encoding = request.scope[BODY_KEY], request.headers.get("content-encoding", "").lower()
    if encoding in ("", "identity"):
        return bytes(body)
    if encoding not in ("gzip", "deflate"):
        raise HTTPException(415, "compress the body with gzip or deflate, or not at all")
    try:
        if encoding == "gzip":
            plain: bytes = igzip.open(io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        else:
            plain = (inflater := zlib.decompressobj()).decompress(body, MAX_BODY_BYTES + 1)
            if len(plain) <= MAX_BODY_BYTES and not inflater.eof:
                raise EOFError
    except (OSError, EOFError, zlib.error, isal_zlib.error):
        raise HTTPException(400, f"the body is not whole, or not in {encoding}'s format") from None
    count_decompressed(request.scope, len(plain))
    return plain
