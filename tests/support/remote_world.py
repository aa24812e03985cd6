"""Fixtures for homes that are on a service, and a second host that shares no file with the first."""

import json
import os
import subprocess
import threading

import pytest

from coop_substrate.remote import access, agent_update, http
from coop_substrate.remote.accounts import Account
from coop_substrate.remote.services import TITLES
from coop_substrate.remote.setup import add, map_member
from coop_substrate.remote.status import LinkStatus, link_lock
from coop_substrate.roster.members import load_roster
from quartermaster.desk.full_tick import full_tick
from support.agent_update_stand_in import TOKEN, StandIn
from support.world import eventually


@pytest.fixture
def unhurried(monkeypatch):
    """In this process, a busy machine is not taken for a slow server, and no failure is rested after."""
    monkeypatch.setattr(access, "READ_SECONDS", 60)
    monkeypatch.setattr(access, "POST_SECONDS", 60)
    monkeypatch.setattr(access, "STALE_SECONDS", 600)
    monkeypatch.setattr(access, "PACE", dict.fromkeys(TITLES, (10**6, 0, 0)))
    monkeypatch.setattr(http, "FIRST_BACKOFF_SECONDS", 0)
    monkeypatch.setattr(agent_update, "ROOMS_EVERY_SECONDS", 0)
    monkeypatch.setattr(agent_update, "CALLS_A_MINUTE", 100_000)
    yield
    for thread in threading.enumerate():
        if thread.name in TITLES:
            thread.join(60)


@pytest.fixture
def service(unhurried):
    with StandIn() as stand_in:
        yield stand_in


def join_agent_update(world, service, *, desk=False):
    """With the agent `bee`, which is Bee there."""
    (token_file := world.path.parent / "au.token").touch(0o600)
    token_file.write_text(TOKEN)
    add(world.home.coop, Account("agent-update", service.url, f"file:{token_file}", desk=desk))
    if not load_roster(world.home.coop).find("bee"):
        world.add("bee")
    map_member(world.home.coop, "agent-update", "bee", "Bee")


class OnMatrix:
    """A home whose overseer is on Matrix, with accounts for the owner and for the attached agent `bee`."""

    def __init__(self, world, server, *token_flags):
        self.world, self.server = world, server
        self.owner, self.overseer = server.user("sam"), server.user("qm")
        flags = token_flags or ("--token-file", str(self.overseer.token_file))
        adding = ("remote", "add", "matrix", "--homeserver", server.url, "--owner", self.owner.id, *flags)
        world.cli(*adding, env={"OVERSEER_TOKEN": self.overseer.token})
        self.bee = self.agent("bee")

    def agent(self, nick, **settings):
        user = self.server.user(nick)
        self.world.add(nick, **settings)
        self.world.cli("remote", "map", "matrix", nick, user.id)
        return user

    def room(self, name, *agents, joining=True, **options):
        """Made by the owner, and seen by the overseer."""
        id = self.owner.make_room(name, self.overseer, *agents, **options)
        for agent in agents if joining else ():
            agent.join(id)
        eventually(lambda: id in json.dumps(self.world.json("remote", "list")), pause=0.2)
        return id

    def far_host(self, nick, user, script, room=None, runtime="command"):
        return FarHost(self, nick, user, script, room or nick, runtime)


class FarHost:
    """A coop of its own, which holds one agent's token in a variable and nothing of the overseer's."""

    def __init__(self, matrix, nick, user, script, room, runtime):
        self.nick, self._world, self.path = nick, matrix.world, matrix.world.path.parent / f"far-{nick}"
        self.path.mkdir()
        self.env = os.environ | {"COOP_ROOT": str(self.path / "coop"), "COOP_NICK": nick, "FAR_TOKEN": user.token}
        self.coop("init", "--owner", "sam")
        (self.path / "agent.sh").write_text(script)
        settings = {"runtime": runtime, "command": "sh agent.sh", "dir": ".", "room": room}
        with (self.path / "coop/coop.toml").open("a") as config:
            config.write(f"[members.{nick}]\n" + "".join(f'{key} = "{value}"\n' for key, value in settings.items()))
        self.coop(
            *("remote", "add", "matrix", "--nick", nick, "--homeserver", matrix.server.url, "--token-env", "FAR_TOKEN"),
            *("--owner", matrix.owner.id, "--overseer", matrix.overseer.id),
        )

    def coop(self, *arguments, status=0):
        ran = subprocess.run(["coop", *arguments], env=self.env, cwd=self.path, capture_output=True, text=True)
        assert status in (None, ran.returncode) and "Traceback" not in ran.stderr, ran.stdout + ran.stderr
        return json.loads(ran.stdout) if "--json" in arguments else ran.stdout

    def run(self):
        return self._world.start("env", "-u", "QM_HOME", "coop", "run", self.nick, env=self.env)


def linked(world, service, up):
    """Wait until this `qm up` is the link, and is past whatever a slow start made it say of the service."""
    eventually(lambda: link_lock(world.home.coop, service).holder() == (up.pid, "link"))
    eventually(lambda: not ((status := LinkStatus.load(world.home.coop, service)).started_at or status.code))
    return up


def troubles(result):
    return {room["room"]: room["code"] for room in result["unreachable"]}


def tick(home):
    home.overseer.refresh()
    return full_tick(home.overseer)
