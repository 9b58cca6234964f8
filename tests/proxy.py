"""A TCP proxy on loopback that can lose replies, and lead somewhere else."""

import socket
import threading
from contextlib import suppress

from tests.processes import free_port


class Proxy:
    def __init__(self, target, mark=b"}:j:"):
        """`mark` is in each request whose reply may be lost. By default, it names a journal."""
        self._mark = mark
        self.target, self.port, self.to_lose = target, free_port(), []
        self._listener = socket.create_server(("127.0.0.1", self.port))

    def lose_replies(self, count):
        """Each such request arrives, and then its connection breaks."""
        self.to_lose += [True] * count

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError):
            try:
                with socket.create_connection(("127.0.0.1", self.target)) as server:
                    self._relay(client, server)
            finally:
                # While `_ask` reads from it, closing alone would tell the client nothing.
                client.shutdown(socket.SHUT_RDWR)

    def _relay(self, client, server):
        doomed = []
        for each in client, server:
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self._ask, args=[client, server, doomed], daemon=True).start()
        while (reply := server.recv(2**16)) and not doomed:
            client.sendall(reply)

    def _ask(self, client, server, doomed):
        with suppress(OSError):
            while request := client.recv(2**16):
                if self._mark in request:
                    with suppress(IndexError):
                        doomed.append(self.to_lose.pop())
                server.sendall(request)
            server.shutdown(socket.SHUT_RDWR)
