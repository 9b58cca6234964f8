"""An HTTP server on loopback that notes what it is sent."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.processes import free_port


class Receiver(ThreadingHTTPServer):
    """`status(path)` answers a POST, perhaps with headers and a text, and `page()` a GET."""

    def __init__(self, status=lambda path: 204, page=str):
        super().__init__(("127.0.0.1", free_port()), _Handler)
        self.status, self.page, self.posts = status, page, []
        self.sources = []  # the time and the port of each POST
        self.url = f"http://127.0.0.1:{self.server_port}"

    def taken(self, path):
        """The headers and body of each POST that got a 2xx."""
        return [post[2:] for post in self.posts if post[0] == path and post[1] < 300]

    def bodies(self, path):
        return [json.loads(body) for _, body in self.taken(path)]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.body = body
        answer = self.server.status(self.path)
        status, headers, text = answer if isinstance(answer, tuple) else (answer, {}, b"")
        self.server.sources.append((time.time(), self.client_address[1]))
        # Before the answer, which lets the next request in.
        self.server.posts.append((self.path, status, dict(self.headers), body))
        self.send_response(status)
        for name, value in {
            "Location": "/elsewhere",
            "Content-Length": len(text),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):  # its client may have been stopped
            self.wfile.write(text)

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(self.server.page().encode())

    def log_message(self, *_):
        pass
