"""Three agents in the room `den`, and their race, one step at a time."""

from contextlib import ExitStack

import pytest
from freezegun import freeze_time

from coop_substrate.inbox import FYI, TAKEN, WAKES, Inbox
from coop_substrate.protocol.team_rules import race_draw
from coop_substrate.rooms import presence
from coop_substrate.roster.members import load_roster
from coop_substrate.runner import claims
from coop_substrate.runner.nick_lock import take_nick
from support.world import START

NICKS = ("ant", "cat", "dog")


class Racers:
    """The race as each agent's runner goes through it, one step at a time."""

    def __init__(self, world, stack):
        self.world, self.root = world, world.home.coop
        self.locks = {nick: take_nick(self.root, nick, "a test") for nick in NICKS}
        for nick, lock in self.locks.items():
            stack.callback(lock.release)
            self.show(nick, "idle")

    def show(self, nick, status):
        presence.show(self.root, nick, status)

    def step(self, nick):
        """What it is handed, if anything wakes it."""
        with Inbox.open(self.root.runner_inbox(nick), self.world.rooms, nick) as inbox:
            inbox.catch_up()
            claims.race(inbox, load_roster(self.root).agent(nick))
            lines = inbox.waiting() if any(line.waiting == WAKES for line in inbox.waiting()) else []
            inbox.mark(lines, TAKEN)
        return ["[fyi] " * (line.verb == FYI) + line.body for line in lines]

    def round(self):
        return {nick: lines for nick in NICKS if (lines := self.step(nick))}


@pytest.fixture
def team(world):
    for nick in NICKS:
        world.add(nick, room="den")
    return world


@pytest.fixture
def racers(team):
    with ExitStack() as stack, freeze_time(START) as clock:
        made = Racers(team, stack)
        made.wait = clock.tick
        yield made


def by_lot(line, nicks=NICKS):
    return sorted(nicks, key=lambda nick: race_draw(line, nick))
