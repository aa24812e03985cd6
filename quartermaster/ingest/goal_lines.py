"""Turn the owner's lines about a goal into events: `/cancel G` and `/budget G AMOUNT`."""

import re

from coop_substrate.formats.errors import Refusal
from coop_substrate.protocol.grammar import ParsedLine
from quartermaster.ingest.outcome import PendingEvent, cancelled_on
from quartermaster.journal import events
from quartermaster.journal.events import StoredMessage
from quartermaster.ledger import goals
from quartermaster.ledger.acceptance import PASSED, Stage, acceptance_of
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.goals import Goal

_AMOUNT = r"\$?([0-9]{1,9}(?:\.[0-9]{1,6})?|\.[0-9]{1,6})"


def read_budget(text: str) -> float | None:
    """Parse a budget in US dollars, or "none" for no budget. Raises Refusal."""
    if text.strip().lower() == "none":
        return None
    if not ((amount := re.fullmatch(_AMOUNT, text.strip())) and float(amount[1])):
        raise Refusal("bad_argument", f'"{text[:40]}" is not a budget. Give US dollars, such as 20 or 7.50, or none.')
    return float(amount[1])


def interpret(ledger: LedgerReader, message: StoredMessage, said: ParsedLine) -> list[PendingEvent]:
    """Return the events for a line of the owner's about a goal. Empty for any other, or one that can't be obeyed."""
    if said.command not in ("cancel", "budget") or message.trust != "verified":
        return []
    id, _, rest = said.body.partition(" ")
    if not (goal := goals.find(ledger.journal, id)):
        return []
    if said.command == "cancel":
        if goal.phase == "started" and not goal.live:
            return []
        cancelled = PendingEvent(None, message.nick, events.GoalCancelled(message=message, id=goal.id))
        return [cancelled, *closes_for(ledger, goal, message)]
    try:
        budget = read_budget(rest)
    except Refusal:
        return []
    return [PendingEvent(None, message.nick, events.GoalBudgetSet(message=message, id=goal.id, budget=budget))]


def closes_for(ledger: LedgerReader, goal: Goal, message: StoredMessage) -> list[PendingEvent]:
    """Return the events that close a goal's open and deferred work on the owner's line, and end its reviews.

    A request that is being sent is left to the tick, which closes it once its outcome is known.
    """
    found = []
    for id in goals.unfinished_work(ledger.journal, goal):
        if work := ledger.find(id):
            found.append(cancelled_on(message, work))
        elif not ledger.is_pending(id):
            found.append(PendingEvent(id, message.nick, events.Dropped(message=message)))
    for id in goals.done_work(ledger.journal, goal):
        if (acceptance := acceptance_of(ledger, id)).id == id and acceptance.stage not in (*PASSED, Stage.CANCELLED):
            found.append(PendingEvent(id, message.nick, events.Ruled(message=message, ruling="cancel")))
    return found
