"""The page's view of one assignment: its status, what it needs from the owner, and its timeline."""

from typing import Any

from coop_substrate.formats.text import excerpt
from quartermaster.ingest.catch_up import catch_up
from quartermaster.ledger import status_text, versions
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.owner_inbox import list_needs
from quartermaster.ledger.rows import assignment_row
from quartermaster.overseer import Overseer
from quartermaster.tools.arguments import Id, ToolArguments
from quartermaster.views.result_files import list_files
from quartermaster.views.timeline import describe_deferred, timeline
from quartermaster.web.today import need_card

MAX_SHOWN_CHARACTERS = 100_000


class AssignmentArguments(ToolArguments):
    id: Id


def assignment(overseer: Overseer, arguments: AssignmentArguments) -> dict[str, Any]:
    """Return the detail view of an assignment or a deferred request."""
    observation = catch_up(overseer)
    with overseer.ledger.reading():
        cards = (need_card(overseer, need) for need in list_needs(overseer, with_set_aside=True))
        id = canonical_id(arguments.id)
        its_needs = [card for card in cards if id in (card.get("about"), *card.get("permission", {}).get("about", ()))]
        if deferred := describe_deferred(overseer, arguments.id):
            request, version = deferred["request"], versions.current(overseer.ledger, arguments.id)
            return deferred | {
                "request": excerpt(request, MAX_SHOWN_CHARACTERS),
                "needs": its_needs,
                "version": version,
            }
        work = overseer.ledger.get(arguments.id)
        usage = overseer.ledger.usage(work.id)
        return {
            **assignment_row(overseer, work, observation.at, observed=observation.saw(work.room)),
            "request": excerpt(work.terms.request, MAX_SHOWN_CHARACTERS),
            "result": excerpt(status_text.result_of(work), MAX_SHOWN_CHARACTERS) if work.closed else None,
            "files": list_files(work),
            "usage": status_text.describe_usage(usage) if usage else None,
            "needs": its_needs,
            "timeline": timeline(overseer, work),
        }
