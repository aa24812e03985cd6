"""A proxy for Synapse that fails on demand."""

import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote

import httpx2
import pytest

from support.loopback_server import Loopback
from support.remote_world import OnMatrix


class Gateway(Loopback):
    """Stands before a Synapse and spoils each call whose path has one of some texts in it."""

    def __init__(self, server):
        self.server, self.user, self.spoiled = server, server.user, []
        self.failure = 500, {"errcode": "M_UNKNOWN", "error": "Internal server error"}
        self.failing = []  # Answered with `failure`.
        self.failing_late = []  # The same, after Synapse has taken it.
        self.hanging = []  # Never answered.
        self.closing = threading.Event()
        super().__init__(_Relay)

    def __exit__(self, *_):
        self.closing.set()
        super().__exit__()

    def impatient(self, monkeypatch):
        """This process soon gives up on a call that hangs. Any other has its usual time, however busy the machine."""
        stream = httpx2.Client.stream

        def briefly(client, method, url, **request):
            if any(text in unquote(url) for text in self.hanging):
                request["timeout"] = httpx2.Timeout(60, read=0.1)
            return stream(client, method, url, **request)

        monkeypatch.setattr(httpx2.Client, "stream", briefly)


class _Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        gateway, body = self.server.owner, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fails, fails_late, hangs = (
            any(text in unquote(self.path) for text in texts)
            for texts in (gateway.failing, gateway.failing_late, gateway.hanging)
        )
        gateway.spoiled += [self.path] * (fails or fails_late or hangs)
        if hangs:
            gateway.closing.wait()
            return
        if not fails:
            headers = {name: self.headers[name] for name in ("Authorization", "Content-Type") if name in self.headers}
            answer = gateway.server.http.request(self.command, self.path, content=body, headers=headers)
        if fails or fails_late:
            answer = httpx2.Response(gateway.failure[0], json=gateway.failure[1])
        self.send_response(answer.status_code)
        self.end_headers()
        self.wfile.write(answer.content)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        """The tests look at `spoiled`."""


@pytest.fixture
def gateway(synapse):
    with Gateway(synapse) as made:
        yield made


@pytest.fixture
def matrix(live, gateway, unhurried):
    made = OnMatrix(live, gateway)
    made.ant = made.agent("ant")
    made.sound = made.room("ant", made.ant)
    return made


def listed(live):
    return live.json("remote", "list")["remotes"][0]
