"""A running turn as its runner leaves it on disk, on the world's clock, with no process behind it."""

import pytest

from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.runner import turn_record
from coop_substrate.runner.nick_lock import take_nick
from coop_substrate.runtimes.activity import ActivityLog, summary
from coop_substrate.runtimes.runtime import Turn
from coop_substrate.system import clock


class StagedTurn:
    def __init__(self, world, nick, *tags):
        self._world, self._nick, self.id = world, nick, new_nonce()
        root = world.home.coop
        self._runner = take_nick(root, nick, "a test")
        turn_record.save_spare(root, nick, Turn(self.id, list(tags), [], 0, world.now().timestamp(), "claude"))
        self.log = ActivityLog(root.agent_run_path(nick), self.id, tags, str)

    def run(self, command, output="", ok=True):
        self.log.add("call", id=command, tool="Bash", detail=command)
        self.log.add("result", id=command, ok=ok, output=output)

    def end(self):
        self.log.close("")
        if record := summary(self._world.home.coop.agent_run_path(self._nick), self.id):
            self._world.say(self._nick, record.line())
        self.lose_runner()

    def lose_runner(self):
        self._runner.release()


@pytest.fixture
def turn_of(world, monkeypatch):
    """Stage a turn of the coding agent `ann`, who is added to the world."""
    monkeypatch.setattr(clock, "now", world.now)
    world.add_model("ann", "unused")
    staged = []

    def stage(*tags, nick="ann"):
        staged.append(StagedTurn(world, nick, *tags))
        return staged[-1]

    yield stage
    for turn in staged:
        turn.log.close("")
        turn.lose_runner()
