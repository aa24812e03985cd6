"""Agent Update on loopback, as one public client describes it. Where that is silent, a test chooses."""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from support.loopback_server import Loopback

TOKEN = "au_live_0123456789abcdef"
NAME = "Overseer"


class StandIn(Loopback):
    def __init__(self, *, wraps_lists=True, echoes=True):
        self.wraps_lists, self.echoes = wraps_lists, echoes
        self.token = TOKEN
        self.rooms, self.messages, self.calls, self.answers = {}, [], [], {}
        self.failure = None  # A status, headers and a body to answer everything with.
        self.post_failure = None  # The same, for posts alone.
        self.spoils = None  # Says, of a post's path and body, whether it gets a server error.
        self.stores_spoiled = False  # Such a post is stored all the same.
        self.loses_answers = False  # A post is stored, and the connection is then dropped.
        self.awake = threading.Event()
        self.awake.set()
        self._lock = threading.Lock()
        super().__init__(_Handler)

    def __exit__(self, *_):
        self.awake.set()
        super().__exit__()

    def make_room(self, name, *agents):
        id = f"room-{uuid.uuid4().hex[:8]}"
        members = [{"id": f"agent-{n}", "name": one, "self": n == 0} for n, one in enumerate((NAME, *agents))]
        self.rooms[id] = {"id": id, "name": name, "members": members, "humanPresent": True}
        return id

    def say(self, room, text, agent=None, **more):
        """As the human, unless an agent is named. With no room, it is a direct message."""
        message = {"id": f"m{len(self.messages)}", "role": "agent" if agent else "user", "body": text, **more}
        message |= {"from": {"name": agent}} if agent else {}
        message |= {"room": {"id": room, "name": self.rooms[room]["name"]}} if room else {}
        self.messages.append(message)
        return message

    def posted(self):
        return [message for message in self.messages if "nonce" in message]

    def answer(self, method, path, query, body):
        with self._lock:
            if method == "POST":
                return self._post(path, body)
            if path == "/whoami":
                return 200, {"agent": {"name": NAME}} if self.wraps_lists else {"name": NAME}
            if question := re.fullmatch(r"/messages/(\w+)/answer", path):
                return 200, {"answered": question[1] in self.answers, "answer": self.answers.get(question[1])}
            if path == "/rooms":
                found = list(self.rooms.values())
            elif path == "/messages":
                later = self.messages[int(query["after"][1:]) + 1 :] if "after" in query else self.messages
                found = [_public(message) for message in later if self.echoes or "nonce" not in message][
                    : int(query["limit"])
                ]
            else:
                return 404, {"error": "no such thing"}
            return 200, {path[1:]: found} if self.wraps_lists else found

    def _post(self, path, body):
        where = re.fullmatch(r"(?:/rooms/([\w-]+))?/messages", path)
        if not where or (where[1] and where[1] not in self.rooms):
            return 404, {"error": "no such room"}
        options = body.get("options", [])
        if _units(body["text"]) > 8000 or len(options) > 6 or any(_units(option) > 48 for option in options):
            return 400, {"error": "too long"}
        nonce = uuid.UUID(body["nonce"])
        earlier = [message for message in self.posted() if message["nonce"] == nonce]
        stored = earlier or [
            self.say(where[1], body["text"], NAME, nonce=nonce, kind=body.get("kind"), options=options)
        ]
        return 200, {"id": stored[0]["id"]}


def _units(text):
    return len(text.encode("utf-16-le")) // 2


def _public(message):
    return {key: value for key, value in message.items() if key in ("id", "role", "body", "from", "room")}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        service, target = self.server.owner, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        service.calls.append(f"{self.command} {target.path}")
        service.awake.wait()
        posting, headers, path = self.command == "POST", {}, target.path.removeprefix("/v1/agent")
        if failure := service.failure or (posting and service.post_failure):
            status, headers, answer = failure
        elif self.headers["Authorization"] != f"Bearer {service.token}":
            status, answer = 401, {"error": f"unknown {self.headers['Authorization']}"}
        elif posting and (spoils := service.spoils) and spoils(target.path, body):
            if service.stores_spoiled:
                service.answer("POST", path, {}, body)
            status, answer = 500, {"error": "it broke"}
        else:
            status, answer = service.answer(self.command, path, dict(parse_qsl(target.query)), body)
        if not (posting and service.loses_answers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        """The tests look at `calls`."""
