"""An HTTP server on loopback that notes what it is sent."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.processes import free_port


class Receiver(ThreadingHTTPServer):
    """`status(path)` answers a POST, and `page()` a GET."""

    def __init__(self, status=lambda path: 204, page=str):
        super().__init__(("127.0.0.1", free_port()), _Handler)
        self.status, self.page, self.posts = status, page, []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def taken(self, path):
        """The headers and body of each POST that got a 2xx."""
        return [post[2:] for post in self.posts if post[0] == path and post[1] < 300]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status = self.server.status(self.path)
        # Before the answer, which lets the next request in.
        self.server.posts.append((self.path, status, dict(self.headers), body))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(self.server.page().encode())

    def log_message(self, *_):
        pass
