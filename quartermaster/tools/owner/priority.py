"""The owner's `priority`: change how soon open or deferred work is taken."""

from typing import Literal

from typing_extensions import TypedDict

from coop_substrate.protocol.priority import NORMAL, Priority
from coop_substrate.protocol.records import PriorityRecord
from quartermaster.dispatch.follow_up import find_room, restate
from quartermaster.dispatch.records import post_priority
from quartermaster.dispatch.request import room_for_deferred
from quartermaster.ingest.catch_up import catch_up
from quartermaster.ledger import deferred as ledger_deferred
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Id, ToolArguments


class Arguments(ToolArguments):
    id: Id
    level: Priority


class PriorityResult(TypedDict):
    ok: Literal[True]
    id: str
    priority: str
    was: str


def _describe(context: Context, arguments: object, result: PriorityResult) -> str:
    if result["priority"] == result["was"]:
        return f"{result['id']}: its priority is {result['priority']} already."
    return f"{result['id']}: its priority is now {result['priority']}, and was {result['was']}."


@action(_describe)
def priority(context: Context, arguments: Arguments) -> PriorityResult:
    """Change the priority of work that is open, or that waits for other work."""
    overseer, ledger = context.overseer, context.overseer.ledger
    with overseer.home.lock("tick"):  # A tick may be posting the request, with the priority that it had before.
        catch_up(overseer)
        with ledger.reading():
            work = ledger_deferred.find(ledger, arguments.id) or ledger.get_open(arguments.id)
        was = work.priority or NORMAL
        if was != arguments.level:
            if isinstance(work, ledger_deferred.DeferredRequest):
                room = room_for_deferred(overseer, work.terms)
            else:
                restate(overseer, work, room := find_room(overseer, work))
            record = PriorityRecord(work.id, arguments.level, work.priority_revision + 1, context.actor)
            post_priority(overseer, room, record)
    return {"ok": True, "id": work.id, "priority": arguments.level, "was": was}
