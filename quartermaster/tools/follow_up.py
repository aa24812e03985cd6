"""The `follow_up` tool: answer, chase or amend an open assignment."""

from pydantic import Field

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, listed
from coop_substrate.formats.text import one_line
from coop_substrate.protocol.grammar import NOT_CLOSED
from coop_substrate.rooms.stamp import check_text
from quartermaster.dispatch.amendments import amend_deferred, find_amendment
from quartermaster.dispatch.follow_up import send_follow_up
from quartermaster.fold import Assignment, body_of
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Heard, StoredMessage
from quartermaster.ledger import deferred as ledger_deferred
from quartermaster.ledger import questions, status_text
from quartermaster.ledger.acceptance import PASSED, Stage
from quartermaster.ledger.assignments import LedgerReader, canonical_id
from quartermaster.ledger.moved_on import check_version
from quartermaster.ledger.nonces import nonce_for
from quartermaster.results import FollowUpResult
from quartermaster.tick import deferred_requests
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Id, IfVersion, Key, Prose, ToolArguments
from quartermaster.tools.principal import DIRECTORS, Role
from quartermaster.tools.reports import describe_sent

DESCRIPTION = "Say more on open work: an answer on the owner's turn, a chase on the agent's."


class Arguments(ToolArguments):
    id: Id
    text: Prose
    amend: bool = Field(False, description="It changes what was asked.")
    key: Key = None
    if_version: IfVersion = None


def was_sent(ledger: LedgerReader, id: str, key: str | None) -> bool:
    """Return whether a follow-up with this key has gone out. Its retry must not be told that the work has moved on."""
    if key and find_amendment(ledger, canonical_id(id), nonce_for(canonical_id(id), key)):
        return True
    work = ledger.find(canonical_id(id)) if key else None
    return work is not None and any(sent.message.nonce == nonce_for(work.id, key) for sent in work.sent)


def describe_follow_up(context: Context, arguments: object, result: FollowUpResult) -> str:
    """Say what a follow-up turned out to be, and where it went."""
    if result["verb"] == "amend" and result["room"] == DESK:
        return f"{result['id']}: {'already ' * result['repeated']}amended. The change goes with the request."
    did = {"chase": "chased", "answer": "answered", "amend": "sent the change to", "request": "asked"}[result["verb"]]
    said = describe_sent(result, did)
    if "rebound_from" in result:
        said += f" The request was restated, since the room {result['rebound_from']} was re-made or left."
    return said


@action(describe_follow_up, description=DESCRIPTION, who=DIRECTORS)
def follow_up(context: Context, arguments: Arguments) -> FollowUpResult:
    return send(context, arguments)


def send(context: Context, arguments: Arguments, *, owners_answer: bool = False) -> FollowUpResult:
    """Post a follow-up. Only an `owners_answer`, which is on record as the answer to a question, passes a gate."""
    overseer = context.overseer
    check_text(arguments.text, "follow-up")
    catch_up(overseer)
    ledger = overseer.ledger
    if arguments.amend and (amended := _amend_before_asking(context, arguments)):
        return amended
    with ledger.reading():
        deferred = ledger_deferred.find(ledger, arguments.id)
    if deferred and deferred.needs_owner:
        _check_passes_no_review(context, deferred)
        speaker = "owner" if context.principal.role is Role.OWNER else "overseer"
        asked = deferred_requests.post_deferred_request(overseer, deferred, f"The {speaker} adds: {arguments.text}")
        result = _result(asked, "request", asked.asked, repeated=False)
        if unaccepted := [earlier.name for earlier in deferred.forerunners if earlier.stage not in PASSED]:
            result["note"] = f"It has gone ahead without waiting for {listed(unaccepted)}."
        return result
    with ledger.reading():
        assignment = ledger.get(arguments.id)
        nonce = nonce_for(assignment.id, arguments.key)
        for sent in assignment.sent:
            if sent.message.nonce == nonce:
                if (
                    arguments.text not in (said := body_of(sent.message), said.removeprefix(NOT_CLOSED))
                    or (sent.verb == "amend") != arguments.amend
                ):
                    raise Refusal(
                        "key_conflict",
                        f'The key "{arguments.key}" was used for another follow-up. Use a new key.',
                    )
                return _result(assignment, sent.verb, sent.message, repeated=True)
        ledger.get_open(assignment.id)
        checked_at = overseer.journal.head().seq
        # The registry has checked this, but the rooms have been read again since.
        check_version(overseer, assignment.id, arguments.if_version, arguments.text)
        awaited = assignment.permissions_awaited(overseer.now())
        if awaited and not (arguments.amend or owners_answer):
            raise Refusal(
                "permission_pending",
                f"{assignment.id} waits for permission, which words do not grant. Nothing was sent. "
                f'You wrote: "{one_line(arguments.text, 400)}"',
                command_hint=f"{_how_to_permit(awaited[0])} To change the work instead, amend it.",
                id=assignment.id,
                text=arguments.text,
            )
        # Whatever a model wrote here would reach the agent as the answer, and could pass for an approval.
        asked_so_far = questions.select(overseer.journal, questions.OPEN, about=assignment.id)
        for question in [] if owners_answer else asked_so_far + questions.behind_hold(overseer.journal, assignment):
            if question.asked.gate:
                raise Refusal(
                    "gate_open",
                    f"{assignment.id} waits at a gate that only the owner opens.",
                    command_hint=f"To answer: {question.command}",
                )
    verb = "amend" if arguments.amend else "answer" if assignment.turn(overseer.now()) == "owner" else "chase"
    delivery = send_follow_up(overseer, assignment, verb, arguments.text, nonce)
    result = _result(assignment, verb, delivery.message, repeated=False)
    if awaited:
        result["note"] = f"This grants nothing, and {assignment.id} still waits. {_how_to_permit(awaited[0])}"
    if assignment.agent and not overseer.roster.find(assignment.agent):
        result["note"] = f"{assignment.agent} is no longer an agent here, so nobody may read this."
    if delivery.rebound_from:
        result["rebound_from"] = delivery.rebound_from
    with ledger.reading():
        closed = ledger.get(assignment.id).closed
        crossed = [
            event.data.message
            for event in overseer.journal.events_after(checked_at)
            if event.stream == assignment.id and isinstance(event.data, Heard) and event.data.verb == "blocked"
            if verb != "chase" and delivery.message.follows(event.data.message)
        ]
    if crossed:
        result["note"] = (
            f"This crossed with a new question at {crossed[-1].place}{status_text.quoted(crossed[-1], 300)} "
            f"{assignment.party} may take it for the answer. If it is not, say so in an amendment."
        )
    if closed and delivery.message.follows(closed.message):
        result["note"] = (
            f"This crossed with the {closed.outcome} at {closed.message.place}, so it came too late. See `qm redo`."
        )
    return result


def _check_passes_no_review(context: Context, deferred: ledger_deferred.DeferredRequest) -> None:
    """Refuse to send a request ahead of an approval that it waits for, unless the owner says so."""
    for earlier in () if context.principal.has_owners_word else deferred.forerunners:
        if earlier.stage is Stage.REJECTED or (earlier.needs_acceptance and earlier.stage not in PASSED):
            raise Refusal(
                "verdict_pending",
                f"{deferred.id} waits for {earlier.name}, which is not approved. Only the owner can send it ahead.",
            )


def _amend_before_asking(context: Context, arguments: Arguments) -> FollowUpResult | None:
    """Amend a deferred request, or repeat the result of having done so. Return None for any other work."""
    overseer, ledger, id = context.overseer, context.overseer.ledger, canonical_id(arguments.id)
    nonce = nonce_for(id, arguments.key)
    with ledger.reading():
        earlier, work = find_amendment(ledger, id, nonce), ledger_deferred.find(ledger, id)
        agent = work.terms.agent if work else asked.agent if (asked := ledger.find(id)) else None
    if earlier and earlier.text != arguments.text:
        raise Refusal("key_conflict", f'The key "{arguments.key}" was used for another follow-up. Use a new key.')
    if not (amended := earlier or (work and amend_deferred(overseer, id, arguments.text, nonce, context.actor))):
        return None
    return {
        "ok": True,
        "id": id,
        "agent": agent or None,
        "room": DESK,
        "verb": "amend",
        "message": amended.message.citation,
        "repeated": bool(earlier),
    }


def _how_to_permit(id: str) -> str:
    return f"The owner reads the request with `qm show {id}`, and answers with `qm allow {id}` or `qm deny {id}`."


def _result(assignment: Assignment, verb: str, message: StoredMessage, *, repeated: bool) -> FollowUpResult:
    return {
        "ok": True,
        "id": assignment.id,
        "agent": assignment.agent or None,
        "room": message.room,
        "verb": verb,
        "message": message.citation,
        "repeated": repeated,
    }
