"""The owner's `redo`: take closed work up again, as a new assignment on the same terms."""

from contextlib import suppress
from typing import Annotated

from pydantic import Field

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import parse_duration
from coop_substrate.membership.enrol import provision_new_members
from coop_substrate.rooms.stamp import check_text
from quartermaster.dispatch.reviews import rework_terms
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import catch_up
from quartermaster.ledger import authorship
from quartermaster.ledger.acceptance import STUCK, Stage, acceptance_of
from quartermaster.ledger.moved_on import moved_on
from quartermaster.overseer import Overseer
from quartermaster.results import DelegateResult
from quartermaster.tools import delegate
from quartermaster.tools.action import Context, action
from quartermaster.tools.addressees import resolve_addressee
from quartermaster.tools.arguments import Id, InLine, Key, Text, ToolArguments
from quartermaster.tools.owner.assignments import CancelArguments, cancel


class Arguments(ToolArguments):
    id: Id
    text: Annotated[Text | None, InLine.REST] = Field(None, description="Left out, the request is repeated.")
    expect: delegate.Expect = None
    due: Text | None = None
    agent: Text | None = Field(None, description="Another agent, or a team's room, to ask instead.")
    no_thread: bool = Field(False, description="Send only the text.")
    key: Key = None


@action(delegate.describe_request)
def redo(context: Context, arguments: Arguments) -> DelegateResult:
    """Take up closed work again, as a new assignment on the same terms."""
    overseer, text = context.overseer, arguments.text
    if text is not None:
        check_text(text, "request")
    provision_new_members(overseer.home.coop, overseer.roster)
    with overseer.home.lock("tick"):  # A tick may be sending the same work back.
        catch_up(overseer)
        with overseer.ledger.reading():
            earlier = _work_to_redo(overseer, arguments)
            reviews = overseer.ledger.reviews_of(earlier.id).load(1)
        whose = earlier.room if not earlier.agent or earlier.declined else overseer.roster.current(earlier.agent)
        agent, room = resolve_addressee(overseer, whose if arguments.agent is None else arguments.agent)
        terms = rework_terms(overseer, earlier, agent, room, text, with_thread=not arguments.no_thread)
        changes: dict[str, object] = {"key": arguments.key}
        if arguments.expect is not None:
            minutes = parse_duration(arguments.expect).total_seconds() / 60
            changes |= {"expect_minutes": minutes, "expect_source": "delegation"}
        if arguments.due is not None:
            changes["due_at"] = None
        result = delegate.send_terms(context, terms.model_copy(update=changes), arguments.due)
    for review in (review for review in reviews if not review.closed):
        with suppress(Refusal):  # It has just ended by itself.
            cancel.run(context, CancelArguments(id=review.id, summary=f"{earlier.id} is redone as {result['id']}"))
            result["note"] = f"The review {review.id} is cancelled. {result.get('note', '')}".strip()
    return result


def _work_to_redo(overseer: Overseer, arguments: Arguments) -> Assignment:
    """Return the assignment to take up again. For reviewed work that is its latest attempt. Raises Refusal."""
    ledger = overseer.ledger
    work = ledger.get(arguments.id)
    if not work.closed:
        raise Refusal("still_open", f'{work.id} is still open. To change it: qm follow-up {work.id} --amend "..."')
    if work.reviewer or work.terms.review_of:
        stage, id, latest, _ = acceptance_of(ledger, work.id)
        if retried := ledger.find(ledger.id_with_nonce(delegate.nonce_of(arguments.key))):
            attempts = [attempt.id for attempt in authorship.attempts(ledger, retried.id)]
            return ledger.get(attempts[-2]) if work.id in attempts[:-1] else work
        if work.terms.review_of:
            if id != work.terms.review_of or stage is Stage.IN_REVIEW:
                raise moved_on(overseer, work.terms.review_of, arguments.text or "", "has moved on since that review")
        elif id != work.id:
            if not (latest and stage in STUCK):
                raise moved_on(overseer, work.id, arguments.text or "", f"has been taken up again as {id}")
            work = latest
    if arguments.text is None and work.closed and work.closed.outcome == "done":
        raise Refusal("empty_text", f'{work.id} ended done, so say what has to change: qm redo {work.id} "..."')
    return work
