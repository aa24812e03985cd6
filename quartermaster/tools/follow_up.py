"""The `follow_up` tool: answer, chase or amend an open assignment."""

from pydantic import Field

from coop_substrate.formats.errors import Refusal
from coop_substrate.protocol.grammar import NOT_CLOSED
from coop_substrate.rooms.stamp import check_text, new_nonce
from quartermaster.dispatch.follow_up import send_follow_up
from quartermaster.fold import Assignment, body_of
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import StoredMessage
from quartermaster.ledger import deferred as ledger_deferred
from quartermaster.ledger import questions
from quartermaster.results import FollowUpResult
from quartermaster.tick import deferred_requests
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Id, Key, Prose, ToolArguments
from quartermaster.tools.principal import DIRECTORS, Role
from quartermaster.tools.reports import describe_sent

DESCRIPTION = (
    "Say more on an open assignment. It is an answer when it is the owner's turn and a chase when it is "
    "the agent's; with amend it changes the work."
)


class Arguments(ToolArguments):
    id: Id
    text: Prose
    amend: bool = Field(False, description="The text changes what was asked.")
    key: Key = None


def nonce_for(assignment_id: str, key: str | None) -> str:
    return new_nonce(key and f"follow up {assignment_id} {key}")


def describe_follow_up(context: Context, arguments: object, result: FollowUpResult) -> str:
    """Say what a follow-up turned out to be, and where it went."""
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
    with ledger.reading():
        deferred = ledger_deferred.find(ledger, arguments.id)
    if deferred and deferred.needs_owner:
        speaker = "owner" if context.principal.role is Role.OWNER else "overseer"
        asked = deferred_requests.post_deferred_request(overseer, deferred, f"The {speaker} adds: {arguments.text}")
        return _result(asked, "request", asked.asked, repeated=False)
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
        # Whatever a model wrote here would reach the agent as the answer, and could pass for an approval.
        asked_so_far = questions.select(overseer.journal, questions.OPEN, about=assignment.id)
        for question in [] if owners_answer else asked_so_far + questions.behind_hold(overseer.journal, assignment):
            if question.asked.gate:
                raise Refusal(
                    "gate_open", f"{assignment.id} waits at a gate that only the owner opens: {question.command}"
                )
    verb = "amend" if arguments.amend else "answer" if assignment.turn(overseer.now()) == "owner" else "chase"
    delivery = send_follow_up(overseer, assignment, verb, arguments.text, nonce)
    result = _result(assignment, verb, delivery.message, repeated=False)
    if assignment.agent and not overseer.roster.find(assignment.agent):
        result["note"] = f"{assignment.agent} is no longer an agent here, so nobody may read this."
    if delivery.rebound_from:
        result["rebound_from"] = delivery.rebound_from
    with ledger.reading():
        closed = ledger.get(assignment.id).closed
    if closed and delivery.message.follows(closed.message):
        result["note"] = (
            f"This crossed with the {closed.outcome} at {closed.message.place}, so it came too late. See `qm redo`."
        )
    return result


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
