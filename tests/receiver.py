"""A loopback HTTP server that stands in for any receiver."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Reply:
    status: int = 200
    body: str = ""
    headers: dict = field(default_factory=dict)
    delay: float = 0
    """Seconds to wait before answering. Closing the server cuts the wait short."""
    hang_up: bool = False
    """Close the connection with no answer."""


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    accepted: bool

    @property
    def json(self):
        return json.loads(self.body)


class MockReceiver:
    """Records every request. It answers with the scripted replies in turn, then with `default`.

    A reply is a `Reply` or a status code. `default` may be changed at any time, and may be a
    function of the request.
    """

    def __init__(self, *replies, default=200, port=0):
        self.requests = []
        self.default = default
        self._replies = deque(replies)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.receiver = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/hook"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *replies):
        self._replies.extend(replies)

    @property
    def bodies(self):
        """The JSON of each request that was answered with 2xx."""
        return [request.json for request in list(self.requests) if request.accepted]

    def _receive(self, method, path, headers, body):
        with self._lock:
            reply = self._replies.popleft() if self._replies else self.default
            if callable(reply):
                reply = reply(Request(method, path, headers, body, accepted=False))
            reply = reply if isinstance(reply, Reply) else Reply(reply)
            accepted = 200 <= reply.status < 300 and not reply.hang_up
            self.requests.append(Request(method, path, headers, body, accepted))
        self._closed.wait(reply.delay)
        return reply


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            return  # The sender was killed part way.
        reply = self.server.receiver._receive(self.command, self.path, self.headers, body)
        if reply.hang_up:
            return
        text = reply.body.encode()
        try:
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(text), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text)
        except ConnectionError:
            pass  # The sender has stopped waiting.

    do_GET = do_POST

    def log_message(self, *_):
        pass
