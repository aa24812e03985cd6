"""An agent's inbox, driven by hand in place of a runner."""

from contextlib import contextmanager

from coop_substrate.inbox import TAKEN, Inbox
from coop_substrate.runtimes.briefing.prompt import turn_prompt
from coop_substrate.runtimes.turn_outcome import choose_batch


@contextmanager
def inbox_of(world, nick="bee"):
    with Inbox.open(str(world.path / f"{nick}-by-hand.db"), world.rooms, nick) as inbox:
        inbox.catch_up()
        yield inbox


def take_turn(world, nick="bee", briefed=""):
    """Take the lines of the agent's next turn. Returns the assignments that it serves, and its prompt."""
    with inbox_of(world, nick) as inbox:
        lines, tags = choose_batch(inbox, inbox.ready())
        prompt = turn_prompt(inbox, world.rooms.roster.agent(nick), lines, briefed)
        inbox.mark(lines, TAKEN)
    return tags, prompt


class Conversation:
    """The prompts of one conversation, turn by turn."""

    def __init__(self, world, nick):
        self._world, self._nick, self.briefed = world, nick, ""

    def turn(self):
        text, self.briefed = take_turn(self._world, self._nick, self.briefed)[1]
        return text
