"""The `close_assignment` tool: close an assignment on a stored message."""

from contextlib import suppress
from typing import Literal

from pydantic import Field

from coop_substrate.formats.errors import Refusal
from coop_substrate.protocol.grammar import short_form
from quartermaster.dispatch.follow_up import post_cancel, post_close
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import catch_up
from quartermaster.ingest.child_lines import follow_cancels
from quartermaster.ingest.outcome import PendingEvent, clamp_time
from quartermaster.journal.events import Closed, StoredMessage
from quartermaster.ledger import citation_rules
from quartermaster.ledger.status_text import quoted
from quartermaster.overseer import Overseer
from quartermaster.results import CloseResult
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Citation, Id, Text, ToolArguments
from quartermaster.tools.citations import resolve_citation
from quartermaster.tools.principal import JUDGES

DESCRIPTION = (
    "Close an assignment on the assignee's prose; a tagged last word closes by itself. "
    "To cancel, cite the owner's line that names the id."
)


MOST_SUMMARY_CHARACTERS = 2_000
Outcome = Literal["done", "failed", "declined", "cancelled"]


class Arguments(ToolArguments):
    id: Id
    message: Citation
    outcome: Outcome = "done"
    summary: Text | None = Field(None, max_length=MOST_SUMMARY_CHARACTERS, description="Kept beside the evidence.")


def describe_close(context: Context, arguments: object, result: CloseResult, *, quote: bool = True) -> str:
    """Say how an assignment was closed, and on whose word."""
    with context.overseer.ledger.reading():
        work = context.overseer.ledger.find(result["id"])
    if not (closed := work.closed if work else None):
        return f"{result['id']}: cancelled before it was asked."
    cited = f"{closed.message.nick}'s word at {closed.message.place}{quoted(closed.message) if quote else ''}"
    return f"{result['id']}: closed as {result['outcome']}, on {cited}"


@action(describe_close, description=DESCRIPTION, who=JUDGES, destructive=True)
def close_assignment(context: Context, arguments: Arguments) -> CloseResult:
    overseer = context.overseer
    catch_up(overseer)
    ledger = overseer.ledger
    with ledger.reading():
        assignment = ledger.get(arguments.id)
    if (closed := assignment.closed) and closed.outcome == arguments.outcome:
        if arguments.message.strip() in (closed.message.citation, short_form(closed.message.citation)):
            return _tell_the_agent(overseer, assignment, closed, repeated=True)
    with ledger.reading():
        ledger.get_open(assignment.id)
    message, seen_after_seq = resolve_citation(overseer, assignment, arguments.message)
    committed = _commit(context, assignment, message) if arguments.outcome == "done" else {}
    with ledger.writing():
        assignment = ledger.get_open(assignment.id)
        judged = citation_rules.check_close(assignment, message, arguments.outcome, overseer.config.owner)
        if assignment.terms.holds_done and arguments.outcome == "done":
            if not context.principal.has_owners_word:
                means = f"check, {assignment.terms.check}," if assignment.terms.check else "agent's done"
                reason = f"Only its {means} or the owner closes {assignment.id} as done."
                raise Refusal("check_pending", reason)
            judged = True
        if (reviewed := assignment.terms.review_of) and arguments.outcome == "done":
            if not context.principal.has_owners_word:
                reason = f"{assignment.id} is the review of {reviewed}. Only its agent's approve or reject closes it."
                raise Refusal("verdict_pending", reason)
            judged = True
        # Positions in different rooms don't compare, so there the order in which we saw them decides.
        if arguments.outcome == "cancelled" and seen_after_seq < next(ledger.events_of(assignment.id)).seq:
            if not assignment.terms.recovered or message.at < assignment.terms.message.at:
                raise Refusal("before_request", f"{message.place} was said before {assignment.id} was asked.")
        closed = Closed(
            message=clamp_time(message, assignment.terms.message.at),
            outcome=arguments.outcome,
            judged_by=context.actor if judged else None,
            summary=arguments.summary,
            verdict=assignment.verdict_held_in(message) if arguments.outcome == "done" else None,
        ).model_copy(update=committed)
        context.record(assignment.id, closed)
        follow_cancels(ledger, PendingEvent(assignment.id, context.actor, closed))
    return _tell_the_agent(overseer, assignment, closed, repeated=False)


def _commit(context: Context, work: Assignment, word: StoredMessage) -> dict[str, str]:
    """Commit a change that the owner accepts, and return the fields that record this. Empty for other work."""
    if not (work.terms.makes_change and context.principal.has_owners_word):
        return {}
    from quartermaster.landing import committing

    citation_rules.check_close(work, word, "done", context.overseer.config.owner)
    committed = committing.commit(context.overseer, work, word)
    if committed.unresolved:
        raise Refusal("unresolved", f"{work.id} was not closed. {committing.describe_unresolved(committed)}")
    return {"commit": committed.commit, "base": committed.base}


def _tell_the_agent(overseer: Overseer, assignment: Assignment, closed: Closed, *, repeated: bool) -> CloseResult:
    result = _result(assignment, closed, repeated=repeated)
    if closed.judged_by and not any(
        sent.verb == ("cancel" if closed.outcome == "cancelled" else "closed") for sent in assignment.sent
    ):
        try:
            (post_cancel if closed.outcome == "cancelled" else post_close)(overseer, assignment)
        except Refusal as refusal:
            result["note"] = f"{assignment.party} has not been told yet; each tick will try. {refusal.reason}"
    if closed.outcome == "cancelled":
        _tell_the_helpers(overseer, closed)
    return result


def _tell_the_helpers(overseer: Overseer, closed: Closed) -> None:
    """Stop the delegated work that was cancelled on the same line. What fails is left to the tick."""
    with overseer.ledger.reading():
        untold = overseer.ledger.owed().load()
    for work in untold:
        if work.terms.parent and work.closed and work.closed.message.citation == closed.message.citation:
            with suppress(Refusal):
                post_cancel(overseer, work)


def _result(assignment: Assignment, closed: Closed, *, repeated: bool) -> CloseResult:
    return {
        "ok": True,
        "id": assignment.id,
        "outcome": closed.outcome,
        "evidence": closed.message.citation,
        "judged_by": closed.judged_by,
        "repeated": repeated,
    }
