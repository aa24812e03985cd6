"""A runner's side of permission requests, played by the test: it posts the lines, and holds the runner's lock."""

import json
from contextlib import contextmanager
from datetime import timedelta
from unittest.mock import patch

import pytest

from coop_substrate.formats.times import iso
from coop_substrate.protocol.permissions import PermissionEnd, PermissionRequest
from coop_substrate.protocol.records import PermitRecord, read_record
from coop_substrate.runner.nick_lock import take_nick
from quartermaster.overseer import Overseer
from quartermaster.tools.owner import permissions


class PlayedRunner:
    """The runner of the coding agent `cody`, which has a-1."""

    def __init__(self, world):
        self.world, self.requests = world, []
        self.outcome = None  # Its receipt for an answer. By default, what the owner said.
        self.is_silent = False
        self.lock = take_nick(world.home.coop, "cody", "a test")

    def ask(self, detail="make deploy", nick="cody", room=None, minutes=60, **fields):
        until = iso(self.world.now() + timedelta(minutes=minutes))
        usual = {"tool": "Bash", "rules": ("Bash(make deploy)",), "about": ("a-1",), "until": until}
        request = PermissionRequest("t1", len(self.requests) + 1, detail=detail, **usual | fields)
        self.requests.append(request)
        self.world.say(nick, request.line(), room)
        return request

    def end(self, outcome, request=None):
        self.world.say("cody", PermissionEnd((request or self.requests[-1]).digest, outcome).line())

    def permits(self):
        return [record for record in map(read_record, self.world.lines("cody")) if isinstance(record, PermitRecord)]

    def answers(self):
        """Return the command of each request that was answered, with whether it was allowed."""
        details = {request.digest: request.detail for request in self.requests}
        return [(details[permit.request], permit.allow) for permit in self.permits()]

    def confirm(self):
        if not self.is_silent:
            permit = self.permits()[-1]
            outcome = self.outcome or ("allowed" if permit.allow else "denied")
            self.world.say("cody", PermissionEnd(permit.request, outcome).line())

    def notice(self, id="p-1"):
        """Tick, and return the place of the request's latest notice at the desk."""
        self.world.qm.tick()
        told = [json.loads(data) for (data,) in self.world.sql("SELECT data FROM events WHERE kind = 'owner_told'")]
        return f"desk:{[notice for notice in told if notice['key'] == id][-1]['shown']['line']}"


@contextmanager
def played_runner(world):
    """Add `cody` with a-1. Its receipt is posted when the overseer begins to wait for it, so that no test waits."""
    world.add("cody", runtime="claude", command="true", prompts="ask", expect="10m")
    world.ask("ship it", agent="cody")
    runner, wait = PlayedRunner(world), permissions._await_receipt

    def confirm_and_wait(overseer, permission):
        if world.overseer.runner_is_live(overseer.roster.agent(permission.asked.agent)):
            runner.confirm()
        return wait(overseer, permission)

    with (
        patch.multiple(permissions, _await_receipt=confirm_and_wait, RECEIPT_SECONDS=0.1, _POLL_SECONDS=0),
        patch.dict(Overseer.__init__.__kwdefaults__, now=world.now),  # A request expires, so `qm` needs our clock.
    ):
        yield runner
    runner.lock.release()


@pytest.fixture
def cody(world):
    with played_runner(world) as runner:
        yield runner
