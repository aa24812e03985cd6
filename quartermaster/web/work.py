"""One assignment: how it stands, what it needs of the owner, and its timeline."""

from typing import Any

from coop_substrate.text import excerpt
from quartermaster import waiting, wording
from quartermaster.audit.timeline import step
from quartermaster.journal.events import Deferred, Dropped
from quartermaster.ledger import canonical_id
from quartermaster.overseer import Overseer
from quartermaster.tick.listen import catch_up
from quartermaster.tick.needs import needs
from quartermaster.tools.arguments import Id, ToolArguments
from quartermaster.views.story import timeline
from quartermaster.web.today import need_card

MOST_SHOWN_CHARACTERS = 100_000


class Which(ToolArguments):
    id: Id


def _dropped(overseer: Overseer, id: str) -> dict[str, Any] | None:
    """A held request that was cancelled before it was asked. Inside a transaction."""
    events = list(overseer.ledger.events_of(id))
    withdrawal = next((event.data for event in events if isinstance(event.data, Dropped)), None)
    if not withdrawal or not isinstance(terms := events[0].data, Deferred):
        return None
    return {
        "id": id,
        "agent": terms.agent or None,
        "room": terms.room,
        "request": excerpt(terms.request, MOST_SHOWN_CHARACTERS),
        "after": terms.after,
        "outcome": "cancelled",
        "evidence": withdrawal.message.citation,
        "standing": "cancelled before it was asked",
        "needs": [],
        "timeline": [step(event) for event in events],
    }


def assignment(overseer: Overseer, which: Which) -> dict[str, Any]:
    observation = catch_up(overseer)
    with overseer.ledger.reading():
        cards = (need_card(overseer, need) for need in needs(overseer, with_set_aside=True))
        its_needs = [card for card in cards if card.get("about") == canonical_id(which.id)]
        if held := waiting.find(overseer.ledger, which.id):
            request = excerpt(held.terms.request, MOST_SHOWN_CHARACTERS)
            steps = [step(event) for event in overseer.ledger.events_of(held.id)]
            return {**held.row(), "state": "waiting", "request": request, "needs": its_needs, "timeline": steps}
        if dropped := _dropped(overseer, canonical_id(which.id)):
            return dropped
        work = overseer.ledger.get(which.id)
        usage = overseer.ledger.usage(work.id)
        return {
            **wording.row(work, observation.at, overseer.config.timezone, observed=observation.saw(work.room)),
            "request": excerpt(work.terms.request, MOST_SHOWN_CHARACTERS),
            "result": excerpt(wording.result_of(work), MOST_SHOWN_CHARACTERS) if work.closed else None,
            "usage": wording.usage_in_words(usage) if usage else None,
            "needs": its_needs,
            "timeline": timeline(overseer, work),
        }
