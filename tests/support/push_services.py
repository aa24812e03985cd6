"""A receiver on loopback for Apprise's real Pushover, Discord and Telegram plugins. It enforces their stated limits."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import apprise
import pytest
import requests

SECRET = "s3cret" * 5
URLS = {
    "pushover": f"pover://{'u' * 30}@{SECRET}",
    "discord": f"discord://{'1' * 24}/{SECRET}",
    "telegram": f"tgram://123456789:{SECRET}/100",
}
_TEXT_FIELDS = {"pushover": "message", "discord": "content", "telegram": "text"}


class PushService:
    """`answer(text, fields)` may return an HTTP status to fail with. `taken` and `refused` hold the texts."""

    def __init__(self, name, limit):
        self.url, self.limit, self.field = URLS[name], limit, _TEXT_FIELDS[name]
        self.taken, self.refused = [], []
        self.answer = lambda text, fields: None

    def fail(self, status, when=""):
        """Answer with `status` to every text that contains `when`. None makes the service work again."""
        self.answer = lambda text, fields: status if when in text else None

    def receive(self, fields):
        text = fields[self.field]
        is_too_long = len(text.encode("utf-16-le")) // 2 > self.limit
        status = self.answer(text, fields) or (400 if is_too_long else 200)
        (self.taken if status == 200 else self.refused).append(text)
        return status


@pytest.fixture
def services(monkeypatch):
    """The three services by name. A request for any other host fails the test before it is made."""
    made, strays = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"])).decode()
            fields = json.loads(body) if body.startswith("{") else dict(parse_qsl(body))
            self.send_response(made[self.path.split("/")[1]].receive(fields))
            self.end_headers()
            self.wfile.write(json.dumps({"description": f"about {self.path} and {SECRET}"}).encode())

        def log_message(self, *_):
            pass

    def send_on_loopback(session, request, send=requests.Session.send, **options):
        if urlsplit(request.url).hostname != "127.0.0.1":
            strays.append(request.url)
            raise requests.ConnectionError("not on loopback")
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", send_on_loopback)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        for name, url in URLS.items():
            plugin = type(apprise.Apprise.instantiate(url))
            monkeypatch.setattr(plugin, "notify_url", f"http://127.0.0.1:{server.server_port}/{name}/")
            made[name] = PushService(name, plugin.body_maxlen)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        server.shutdown()
    assert strays == []
