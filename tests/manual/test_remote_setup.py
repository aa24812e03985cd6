"""The set-up commands of docs/remote.md, as written but for the addresses. Each host is a folder with its own HOME."""

import json
import os
import re
import subprocess

import pytest
from support.agent_update_stand_in import TOKEN, StandIn
from support.manual_examples import example
from support.synapse_server import PASSWORD
from support.world import REPO, eventually

pytestmark = pytest.mark.slow

PAGE = (REPO / "docs/remote.md").read_text()
ON_THE_OVERSEERS = example("remote", "qm remote add matrix")
ON_THE_AGENTS = example("remote", "coop init")
ON_AGENT_UPDATE = example("remote", "qm remote add agent-update")


class Host:
    def __init__(self, home, addresses):
        self.folder, self._addresses = home / "work", addresses
        self.folder.mkdir(parents=True)
        self.env = {name: os.environ[name] for name in ("PATH", "NO_PROXY")} | {"HOME": str(home)}

    def run(self, script):
        for written, real in self._addresses.items():
            script = script.replace(written, real)
        assert "example.org" not in script
        assert "https:" not in script
        argv, typed = ["sh", "-ec", script], f"{PASSWORD}\n".encode()
        ran = subprocess.run(argv, input=typed, cwd=self.folder, env=self.env, capture_output=True, timeout=120)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout.decode()


def test_two_hosts_and_a_phone(synapse, tmp_path):
    users = {name: synapse.user(name) for name in ("owner", "qm", "scout")}
    addresses = {f"@{name}:example.org": user.id for name, user in users.items()}
    addresses["https://matrix.example.org"] = synapse.url
    near, far = (Host(tmp_path / name, addresses) for name in ("qm", "scout"))
    setting_up, running = ON_THE_AGENTS.rstrip().rsplit("\n", 1)
    near.run("qm init --yes --owner owner")
    far.run(setting_up)
    runner = subprocess.Popen(["sh", "-c", f"exec {running}"], cwd=far.folder, env=far.env)
    try:
        near.run(ON_THE_OVERSEERS)
        phone = users["owner"]
        rooms = json.loads(near.run("qm remote list --json"))["remotes"][0]["rooms"]
        for room in rooms:
            phone.join(room["id"])
        desk = next(room["id"] for room in rooms if room["name"] == "desk")
        phone.say(desk, re.search(r"Then write `(.*?)` in `desk`", PAGE)[1])
        eventually(lambda: re.search(r'a-1 \(scout\) said done .*"4"', "\n".join(phone.texts(desk))), pause=0.2)

        near.run("qm agent retire scout")
        assert near.run("qm delegate scout-II 'one two' --wait --timeout 90s") == "2\n"
        assert "scout-II" in far.run(setting_up[setting_up.index("coop remote add") :])  # As for a new login.
    finally:
        runner.terminate()
        runner.wait(30)
        subprocess.run(["qm", "down"], cwd=near.folder, env=near.env, capture_output=True)


def test_agent_update(tmp_path):
    with StandIn() as service:
        room = service.make_room("scout", "Scout")
        host = Host(tmp_path / "qm", {"URL": service.url})
        (tmp_path / "qm/qm.token").write_text(TOKEN)
        host.run("qm init --yes")
        host.run(ON_AGENT_UPDATE)
        host.run("until qm delegate scout 'count these four words' --key k; do qm remote list; done")  # If it is slow.
        service.say(room, "[a-1] done: 4", "Scout")
        assert host.run("qm wait a-1 --timeout 90s") == "4\n"
