"""Receivers on loopback that stand in for the owner's phones."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class Receiver:
    def __init__(self):
        self.bodies, self.down = [], False
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))["message"]
                receiver.bodies += [] if receiver.down else [body]
                self.send_response(500 if receiver.down else 200)
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server.server_port}/s3cret"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()


@pytest.fixture
def phones():
    made = [Receiver(), Receiver()]
    yield made
    for receiver in made:
        receiver.server.shutdown()
        receiver.server.server_close()


def ask(world, **more):
    world.say("bee", "/ask " + json.dumps({"text": "Pay?", "options": ["yes", "no"], **more}))
    world.qm.fleet()
