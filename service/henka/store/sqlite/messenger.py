"""Passes messages between the workers of a SQLite file, by Unix sockets in a folder beside it."""

import asyncio
import os
import struct
import sys
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from henka.store.protocol import EVERYONE, StoreError, StoreUnavailableError

_LENGTH = struct.Struct("<I")  # before each message


class SocketMessenger:
    def __init__(self, folder: Path) -> None:
        self._folder, self._connecting = folder, asyncio.Lock()
        self._connections: dict[str, tuple[asyncio.StreamReader, asyncio.StreamWriter]] = {}

    async def listen(self, address: str) -> AsyncGenerator[bytes]:
        messages: asyncio.Queue[bytes] = asyncio.Queue()
        accepted: set[asyncio.StreamWriter] = set()

        async def read(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            accepted.add(writer)
            with suppress(EOFError, OSError):
                while True:
                    (length,) = _LENGTH.unpack(await reader.readexactly(_LENGTH.size))
                    messages.put_nowait(await reader.readexactly(length))
            accepted.discard(writer)
            writer.close()

        if sys.platform == "win32":
            raise StoreError("Windows has no Unix sockets")
        try:
            self._folder.mkdir(0o700, exist_ok=True)
            with self._path_of(address) as path:
                server = await asyncio.start_unix_server(read, path)
        except OSError as error:
            raise StoreUnavailableError(
                f"cannot open a socket in {self._folder}: {error}"
            ) from None
        try:
            yield b""
            while True:
                yield await messages.get()
        finally:
            server.close()
            for writer in *accepted, *(writer for _, writer in self._connections.values()):
                writer.close()
            self._connections.clear()
            with suppress(OSError):
                (self._folder / address).unlink()
                self._folder.rmdir()

    async def send(self, address: str, message: bytes) -> bool:
        try:
            if address != EVERYONE:
                return await self._send_to(address, message)
            present = {each.name for each in self._folder.iterdir()}
            for gone in self._connections.keys() - present:
                self._connections.pop(gone)[1].close()
            return any([await self._send_to(each, message) for each in present])
        except OSError as error:
            raise StoreUnavailableError(
                f"cannot reach a socket in {self._folder}: {error}"
            ) from None

    async def _send_to(self, address: str, message: bytes) -> bool:
        async with self._connecting:
            reader, writer = self._connections.get(address, (None, None))
            if not (reader and writer) or reader.at_eof() or writer.is_closing():
                if writer:
                    self._connections.pop(address)[1].close()
                try:
                    with self._path_of(address) as path:
                        reader, writer = await asyncio.open_unix_connection(path)
                except (ConnectionRefusedError, FileNotFoundError):  # its worker has gone
                    (self._folder / address).unlink(missing_ok=True)
                    return False
                self._connections[address] = reader, writer
        writer.write(_LENGTH.pack(len(message)) + message)
        return True

    @contextmanager
    def _path_of(self, address: str) -> Iterator[str]:
        """Name a socket. A path may have only about 100 bytes, so on Linux it is made short."""
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            short = Path(f"/proc/self/fd/{folder}") if sys.platform == "linux" else self._folder
            yield str(short / address)
        finally:
            os.close(folder)
