"""A file server on loopback that can fail in the ways that a real one does."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class Hub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}  # By their last name.
        self.requests = []  # Of (name, first byte asked for).
        self.gate = None  # If set, the Authorization header that it demands.
        self.resumes = True
        self.hangs_up_after = None


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        """As the hub does, it gives a large file's SHA-256 in a redirection, and Git's hash of a
        small one."""
        if self.headers["Authorization"] != self.server.gate:
            return self.send_error(401)
        name = self.path.rpartition("/")[2]
        if (body := self.server.files.get(name)) is None:
            return self.send_error(404)
        if name.endswith((".gguf", ".safetensors")) and not self.path.startswith("/store/"):
            self.send_response(302)
            self.send_header("Location", f"/store/{name}")
            self.send_header("X-Linked-Etag", f'"{hashlib.sha256(body).hexdigest()}"')
        else:
            self.send_response(200)
            blob = b"blob %d\0" % len(body) + body
            self.send_header("ETag", f'"{hashlib.sha1(blob).hexdigest()}"')
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()

    def do_GET(self):
        hub = self.server
        name = self.path.rpartition("/")[2]
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        hub.requests.append((name, start))
        if name not in hub.files:
            return self.send_error(404)
        body = hub.files[name]
        if start >= len(body):
            return self.send_error(416)
        if start and hub.resumes:
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
            body = body[start:]
        else:
            self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: hub.hangs_up_after])

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Hub() as hub:
        thread = threading.Thread(target=hub.serve_forever, args=[0.01])
        thread.start()
        try:
            yield hub
        finally:
            hub.shutdown()
            thread.join()
