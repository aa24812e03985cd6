"""Choosing and running the brain that handles a message: the rules or a model, behind one protocol."""

import re
from typing import Protocol

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, OVERSEER, same
from coop_substrate.formats.text import excerpt, one_line, well_formed
from quartermaster.desk.brains import turn_summary
from quartermaster.desk.brains.rules import RulesBrain
from quartermaster.desk.brains.toolbox import BrainTurn
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal import events
from quartermaster.journal.events import StoredMessage
from quartermaster.overseer import Overseer

CUT_SHORT = "I was cut short, so anything not listed here was not done. Say it again if you still want it."


class Brain(Protocol):
    """A function that interprets one message and acts on it."""

    def __call__(
        self, overseer: Overseer, message: StoredMessage, turn: BrainTurn, began_at: int, context: str
    ) -> list[str]:
        """Act on the message, and return the lines to add to the reply.

        The actions themselves are reported from the journal's events after `began_at`. `context` is empty unless
        the message answers a question that a model asked.
        """


def brain_of(overseer: Overseer) -> Brain:
    return by_rules if overseer.config.brain.kind == "rules" else by_model


def by_rules(overseer: Overseer, message: StoredMessage, turn: BrainTurn, began_at: int, context: str) -> list[str]:
    """Handle a message with the rules brain. It ignores an answer to a model's question."""
    return [] if context else [RulesBrain(overseer, message, turn).hear()]


def by_model(overseer: Overseer, message: StoredMessage, turn: BrainTurn, began_at: int, context: str) -> list[str]:
    """Handle a message with the model, and drop its text if that contradicts the journal.

    If the model fails on a new message from the owner before doing anything, fall back to the rules.
    """
    from quartermaster.desk.brains.model import think

    kind = overseer.config.brain.kind
    try:
        prose = excerpt(well_formed(think(overseer, message, turn, context)).strip(), 4_000)
    except Refusal as refusal:
        catch_up(overseer)
        down = f"The {kind} brain did not finish: {one_line(refusal.reason, 300)}"
        if turn.peer:
            with overseer.ledger.writing():
                _note_outage(overseer, down)
        if turn.peer or context or turn_summary.actions_since(overseer, turn, began_at):
            return [down, CUT_SHORT]
        return [f"{down} I went by my plain rules instead.", *by_rules(overseer, message, turn, began_at, context)]
    catch_up(overseer)
    done = turn_summary.actions_since(overseer, turn, began_at)
    if not turn_summary.agrees_with_journal(overseer, prose, done):
        return [
            "" if done else "Nothing was sent or changed.",
            "The model's own account did not match the journal, so I left it out.",
        ]
    if not same(message.room, DESK):  # Agents read here, and must not take the model's words for a line to them.
        prose = re.sub(r"@(?=\w)|\[(?=\w-\d+\])|(?<=\d)\]", "", prose)
    return [f"The model says: {prose}" if prose else "", "" if done else "(Nothing was sent or changed.)"]


def _note_outage(overseer: Overseer, text: str) -> None:
    """Record a model failure for the owner to be told of, at most once a day.

    This is for failures on an agent's message, where nobody is waiting for a reply that could report it.
    """
    last = overseer.journal.latest(events.BrainFailed)
    if not last or last.at[:10] != overseer.now().isoformat()[:10]:
        overseer.ledger.record(None, OVERSEER, events.BrainFailed(text=text))
