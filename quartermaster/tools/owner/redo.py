"""The owner's `redo`: take closed work up again, as a new assignment on the same terms."""

from contextlib import suppress
from typing import Annotated

from pydantic import Field

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import iso, parse_duration
from coop_substrate.membership.enrol import provision_new_members
from coop_substrate.rooms.stamp import check_text
from quartermaster.dispatch.reviews import rework_terms
from quartermaster.fold import Assignment, UnpostedRequest
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Terms
from quartermaster.ledger import authorship
from quartermaster.ledger.acceptance import STUCK, Stage, acceptance_of, stand_in
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.moved_on import moved_on
from quartermaster.overseer import Overseer
from quartermaster.results import DeferredResult, DelegateResult
from quartermaster.tools import delegate
from quartermaster.tools.action import Context, action
from quartermaster.tools.addressees import resolve_addressee
from quartermaster.tools.arguments import Id, IfVersion, InLine, Key, Text, ToolArguments
from quartermaster.tools.owner.assignments import CancelArguments, cancel


class Arguments(ToolArguments):
    id: Id
    text: Annotated[Text | None, InLine.REST] = Field(None, description="Left out, the request is repeated.")
    expect: delegate.Expect = None
    due: Text | None = None
    agent: Text | None = Field(None, description="Another agent, or a team's room, to ask instead.")
    no_thread: bool = Field(False, description="Send only the text.")
    key: Key = None
    if_version: IfVersion = None


@action(delegate.describe_request)
def redo(context: Context, arguments: Arguments) -> DelegateResult | DeferredResult:
    """Have closed work done again, as a new assignment on the same terms."""
    overseer, text = context.overseer, arguments.text
    if text is not None:
        check_text(text, "request")
    provision_new_members(overseer.home.coop, overseer.roster)
    with overseer.home.lock("tick"):  # A tick may be sending the same work back.
        catch_up(overseer)
        with overseer.ledger.reading():
            request = overseer.ledger.find_unposted(canonical_id(arguments.id))
        if request and request.dropped:
            return _hold_again(context, request, arguments)
        with overseer.ledger.reading():
            earlier = _work_to_redo(overseer, arguments)
            reviews = overseer.ledger.reviews_of(earlier.id).load(1)
        whose = earlier.room if not earlier.agent or earlier.declined else overseer.roster.current(earlier.agent)
        agent, room = resolve_addressee(overseer, whose if arguments.agent is None else arguments.agent)
        terms = rework_terms(overseer, earlier, agent, room, text, with_thread=not arguments.no_thread)
        result = delegate.send_terms(context, terms.model_copy(update=_changed_terms(arguments)), arguments.due)
    for review in (review for review in reviews if not review.closed):
        with suppress(Refusal):  # It has just ended by itself.
            cancel.run(context, CancelArguments(id=review.id, summary=f"{earlier.id} is redone as {result['id']}"))
            result["note"] = f"The review {review.id} is cancelled. {result.get('note', '')}".strip()
    return result


def _changed_terms(arguments: Arguments) -> dict[str, object]:
    changes: dict[str, object] = {"key": arguments.key}
    if arguments.expect is not None:
        minutes = parse_duration(arguments.expect).total_seconds() / 60
        changes |= {"expect_minutes": minutes, "expect_source": "delegation"}
    if arguments.due is not None:
        changes["due_at"] = None
    return changes


def _hold_again(context: Context, dropped: UnpostedRequest, arguments: Arguments) -> DelegateResult | DeferredResult:
    """Take up a request that was cancelled before it was asked. It waits for the same work, and the text amends it."""
    overseer, earlier, nonce = context.overseer, dropped.deferred, delegate.nonce_of(arguments.key)
    assert earlier
    whose = overseer.roster.current(earlier.agent) or earlier.room
    agent, room = resolve_addressee(overseer, whose if arguments.agent is None else arguments.agent)
    authorship.check_not_reviewer(overseer, earlier.reviewer, agent, room)
    with overseer.ledger.reading():
        if (id := stand_in(overseer.ledger, dropped.id)) not in (dropped.id, overseer.ledger.id_with_nonce(nonce)):
            raise Refusal("moved_on", f"{dropped.id} has been replaced by {id}. Nothing was sent.", id=id)
    amendments = [f"amend: {text}" for text in (*dropped.amendments, arguments.text) if text]
    request = arguments.text if arguments.no_thread and arguments.text else "\n\n".join([earlier.request, *amendments])
    is_to_come = earlier.due_at and earlier.due_at > iso(overseer.now())
    changes = {"agent": agent, "room": room, "request": request, "redo_of": dropped.id, "priority": dropped.priority}
    terms = Terms.model_validate(earlier.model_dump() | changes | _changed_terms(arguments))
    return delegate.hold(context, terms, nonce, arguments.due or (earlier.due_at if is_to_come else None))


def _work_to_redo(overseer: Overseer, arguments: Arguments) -> Assignment:
    """Return the assignment to take up again. For reviewed work that is its latest attempt. Raises Refusal."""
    ledger = overseer.ledger
    work = ledger.get(arguments.id)
    if not work.closed:
        raise Refusal("still_open", f'{work.id} is still open. To change it: qm follow-up {work.id} --amend "..."')
    if work.reviewer or work.terms.review_of or work.terms.change or arguments.text is None:
        stage, id, latest, _ = acceptance_of(ledger, work.id)
        if retried := ledger.find(ledger.id_with_nonce(delegate.nonce_of(arguments.key))):
            attempts = [attempt.id for attempt in authorship.attempts(ledger, retried.id)]
            return ledger.get(attempts[-2]) if work.id in attempts[:-1] else work
        if work.terms.review_of:
            if id != work.terms.review_of or stage is Stage.IN_REVIEW:
                raise moved_on(overseer, work.terms.review_of, arguments.text or "", "has moved on since that review")
        elif id != work.id:
            # Any of a change's ids names it, and `if_version` binds the words to one attempt.
            if not (latest and latest.closed and (stage in STUCK or work.terms.change)):
                raise moved_on(overseer, work.id, arguments.text or "", f"has been replaced by {id}")
            work = latest
    if arguments.text is None and work.closed and work.closed.outcome == "done":
        raise Refusal("empty_text", f'{work.id} ended done, so say what has to change: qm redo {work.id} "..."')
    return work
