"""Choosing and running the brain that handles a message: the rules or a model, behind one protocol."""

from typing import Protocol

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import excerpt, one_line, well_formed
from quartermaster.desk.brains import turn_summary
from quartermaster.desk.brains.rules import RulesBrain
from quartermaster.desk.brains.toolbox import BrainTurn
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal import events
from quartermaster.journal.events import StoredMessage
from quartermaster.overseer import Overseer

CUT_SHORT = "I was cut short, so anything not listed here was not done. Say it again if you still want it."
ALL_ON_RECORD = "That is all that I put on record. Nothing else will happen by itself."
NOTHING_ON_RECORD = "Nothing was sent or changed. Beyond the work already on record, nothing will happen by itself."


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

    try:
        prose = think(overseer, message, turn, context)
    except Refusal as refusal:
        down = _failure(overseer, turn, refusal)
        if turn.peer or context or turn_summary.actions_since(overseer, turn, began_at):
            return [down, CUT_SHORT]
        return [f"{down} I went by my plain rules instead.", *by_rules(overseer, message, turn, began_at, context)]
    return _closing_lines(overseer, prose, turn, began_at)


def on_goal_news(overseer: Overseer, notice: str, turn: BrainTurn, began_at: int) -> list[str]:
    """Run the model on a notice about a goal. Return the lines to add for the owner: none if it has nothing to add."""
    from quartermaster.desk.brains.model import think_about_goal

    try:
        prose = think_about_goal(overseer, notice, turn)
    except Refusal as refusal:
        _failure(overseer, turn, refusal)
        prose = ""
    has_news = prose.strip() or turn_summary.actions_since(overseer, turn, began_at)
    return _closing_lines(overseer, prose, turn, began_at) if has_news else []


def _closing_lines(overseer: Overseer, prose: str, turn: BrainTurn, began_at: int) -> list[str]:
    """Return the model's text, if it may be shown, and then that only what is on record will happen.

    That is said whatever the model wrote, so no promise of its own is the reply's last word.
    """
    catch_up(overseer)
    done = turn_summary.actions_since(overseer, turn, began_at)
    prose = excerpt(well_formed(prose).strip(), 4_000)
    if not turn_summary.agrees_with_journal(overseer, prose, done):
        said = ["The model's own account did not match the journal, so I left it out."]
        return [*said, ALL_ON_RECORD] if done else [NOTHING_ON_RECORD, *said]
    said = [f"The model says: {turn_summary.for_its_room(prose, turn)}"] if prose else []
    return [*said, ALL_ON_RECORD if done else NOTHING_ON_RECORD]


def _failure(overseer: Overseer, turn: BrainTurn, refusal: Refusal) -> str:
    """Word a model's failure. Record it too, if the owner is not waiting for a reply."""
    catch_up(overseer)
    down = f"The {overseer.config.brain.kind} brain did not finish: {one_line(refusal.reason, 300)}"
    if turn.peer or turn.goal:
        with overseer.ledger.writing():
            _note_outage(overseer, down)
    return down


def _note_outage(overseer: Overseer, text: str) -> None:
    """Record a model failure for the owner to be told of, at most once a day."""
    last = overseer.journal.latest(events.BrainFailed)
    if not last or last.at[:10] != overseer.now().isoformat()[:10]:
        overseer.ledger.record(None, OVERSEER, events.BrainFailed(text=text))
