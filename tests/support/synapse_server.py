"""A real Synapse on loopback, with no federation and no key servers, and a plain client for playing people."""

import hmac
import json
import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx2

PYTHON = Path(__file__).parents[2] / ".tools/synapse/bin/python"
PASSWORD = "correct horse, é"
_NO_LIMIT = {"per_second": 10_000, "burst_count": 10_000}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Synapse:
    def __init__(self, folder, **settings):
        self.folder, self.secret, port = folder, os.urandom(8).hex(), free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=60)
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
        config = {
            "server_name": "localhost",
            "report_stats": False,
            "listeners": [listener],
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "database": {"name": "sqlite3", "args": {"database": str(folder / "synapse.db")}},
            "media_store_path": str(folder / "media"),
            "signing_key_path": str(folder / "signing.key"),
            "log_config": str(folder / "log.json"),
            "registration_shared_secret": self.secret,
            "macaroon_secret_key": self.secret,
            "bcrypt_rounds": 4,
            **dict.fromkeys(("rc_message", "rc_registration", "rc_room_creation", "rc_joins_per_room"), _NO_LIMIT),
            "rc_joins": {"local": _NO_LIMIT},
            "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _NO_LIMIT),
            "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), _NO_LIMIT),
            **settings,
        }
        folder.mkdir(exist_ok=True)
        (folder / "homeserver.json").write_text(json.dumps(config))
        (folder / "log.json").write_text(json.dumps({"version": 1, "root": {"level": "ERROR"}}))
        (folder / "signing.key").write_text("ed25519 a_test " + "A" * 43)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def start(self):
        argv = [PYTHON, "-m", "synapse.app.homeserver", "-c", self.folder / "homeserver.json"]
        plain = {name: value for name, value in os.environ.items() if name in ("PATH", "LANG")}
        with (self.folder / "synapse.log").open("a") as log:
            self.process = subprocess.Popen(argv, cwd=self.folder, env=plain, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx2.TransportError):
                if self.http.get("/_matrix/client/versions").is_success:
                    return
            time.sleep(0.1)
        self.kill()
        raise AssertionError((self.folder / "synapse.log").read_text())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def user(self, name, *, admin=False):
        """A new account. Its id has a random ending, so that tests can share a server."""
        name, path = f"{name}-{os.urandom(3).hex()}", "/_synapse/admin/v1/register"
        nonce = self.http.get(path).json()["nonce"]
        signed = "\0".join([nonce, name, PASSWORD, "admin" if admin else "notadmin"])
        mac = hmac.new(self.secret.encode(), signed.encode(), "sha1").hexdigest()
        asked = {"nonce": nonce, "username": name, "password": PASSWORD, "admin": admin, "mac": mac}
        made = self.http.post(path, json=asked).raise_for_status().json()
        return User(self, made["user_id"], made["access_token"])


class User:
    def __init__(self, server, id, token):
        self.server, self.id, self.token = server, id, token
        self.token_file = server.folder / f"{id[1:].partition(':')[0]}.token"
        self.token_file.touch(0o600)
        self.token_file.write_text(token + "\n")

    def call(self, method, path, body=None, **params):
        path = path if path.startswith("/_") else f"/_matrix/client/v3{path}"
        headers = {"Authorization": f"Bearer {self.token}"}
        answer = self.server.http.request(method, path, json=body, params=params, headers=headers)
        assert answer.is_success, answer.text
        return answer.json()

    def make_room(self, name, *invited, encrypted=False):
        encryption = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}
        asked = {"name": name, "preset": "private_chat", "invite": [room.id for room in invited]}
        return self.call("POST", "/createRoom", asked | {"initial_state": [encryption] * encrypted})["room_id"]

    def join(self, room):
        self.call("POST", f"/rooms/{room}/join", {})

    def say(self, room, text, kind="m.room.message", **content):
        content = {"msgtype": "m.text", "body": text} | content
        return self.call("PUT", f"/rooms/{room}/send/{kind}/{os.urandom(8).hex()}", content)["event_id"]

    def events(self, room):
        """Every message event, oldest first."""
        only = json.dumps({"types": ["m.room.message"]})
        return self.call("GET", f"/rooms/{room}/messages", dir="f", limit=1000, filter=only)["chunk"]

    def texts(self, room):
        return [event["content"].get("body") for event in self.events(room)]

    def rooms(self):
        return self.call("GET", "/joined_rooms")["joined_rooms"]
