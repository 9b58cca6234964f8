"""Writes a file so that it appears whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file, which replaces `path` if the block succeeds. Only its owner can read it.

    On Linux it has no name until it is whole, so not even a killed process leaves it behind.
    """
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    unnamed = None
    with suppress(AttributeError, OSError):
        unnamed = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
    try:
        if unnamed is None:
            partial.touch(0o600, exist_ok=False)
        with partial.open("wb") if unnamed is None else os.fdopen(unnamed, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed is not None:  # any `src_dir_fd` makes Python follow the symbolic link
                os.link(f"/proc/self/fd/{unnamed}", partial, src_dir_fd=unnamed)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
