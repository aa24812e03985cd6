"""The `heard` tool: attribute a message to an assignment."""

from coop_substrate.protocol.grammar import short_form
from quartermaster.ingest.outcome import clamp_time
from quartermaster.journal.events import Closed, Heard
from quartermaster.ledger import citation_rules
from quartermaster.results import HeardResult
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Citation, Id, ToolArguments
from quartermaster.tools.citations import resolve_citation
from quartermaster.tools.principal import JUDGES

DESCRIPTION = "Count an unattributed message of the assignee's as word on an assignment."


class Arguments(ToolArguments):
    id: Id
    message: Citation


def _report(context: Context, arguments: Arguments, result: HeardResult) -> str:
    return f"{result['id']}: {short_form(result['message'])} counts as its agent's word."


@action(_report, description=DESCRIPTION, who=JUDGES)
def heard(context: Context, arguments: Arguments) -> HeardResult:
    overseer = context.overseer
    context.catch_up()
    ledger = overseer.ledger
    with ledger.reading():
        assignment = ledger.get_open(arguments.id)
    message = clamp_time(resolve_citation(overseer, assignment, arguments.message)[0], assignment.terms.message.at)
    with ledger.writing():
        assignment = ledger.get_open(assignment.id)
        citation_rules.check_word(assignment, message)
        counted = [
            event.data.message for event in ledger.events_of(assignment.id) if isinstance(event.data, Heard | Closed)
        ]
        repeated = any(
            (earlier.room, earlier.reading, earlier.line) == (message.room, message.reading, message.line)
            for earlier in counted
        )
        if not repeated:
            context.record(assignment.id, Heard(message=message, judged_by=context.actor))
    return {
        "ok": True,
        "id": assignment.id,
        "message": message.citation,
        "heard_at": message.at,
        "repeated": repeated,
    }
