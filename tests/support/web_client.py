"""An HTTP client for the web desk, and a desk to point it at."""

import http.client
import json
from types import SimpleNamespace

import pytest

from quartermaster.home.web_tokens import Tokens
from quartermaster.web.listener import WebDesk


class Visitor:
    def __init__(self, url, headers):
        self.url, self.headers = url, headers

    def sending(self, **headers):
        return Visitor(self.url, self.headers | {name.replace("_", "-"): value for name, value in headers.items()})

    def open(self, method, path, body=None):
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=60)
        connection.request(method, path, body, self.headers | {"Connection": "close"})
        return connection.getresponse()

    def fetch(self, method, path, body=None):
        with self.open(method, path, body) as response:
            text = response.read().decode()
        result = json.loads(text) if text and response.headers["content-type"] == "application/json" else {}
        return SimpleNamespace(status=response.status, headers=response.headers, text=text, json=result)

    def get(self, path):
        return self.fetch("GET", path).json

    def post(self, path, **arguments):
        return self.fetch("POST", path, json.dumps(arguments)).json

    def signed_in(self, token):
        answer = self.fetch("POST", "/signin", json.dumps({"token": token}))
        return self.sending(Cookie=answer.headers["set-cookie"].partition(";")[0], X_QM_Proof=answer.json["proof"])


@pytest.fixture
def desk(live):
    """The desk of a home with the attached agent `bee`, served in this process, and three kinds of visitor."""
    live.add("bee")
    tokens, failures = Tokens(live.home), []
    with WebDesk(live.home, 0, on_failure=lambda: failures.append(1)) as served:
        stranger = Visitor(served.url, {})
        visitors = {
            role: stranger.sending(Authorization=f"Bearer {tokens.issue(role)}") for role in ("owner", "auditor")
        }
        yield SimpleNamespace(
            url=served.url, change_feed=served.change_feed, token=tokens.issue("owner"), stranger=stranger, **visitors
        )
    assert not failures
