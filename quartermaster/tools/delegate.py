"""The `delegate` tool: intent, post, and then whatever the room shows."""

import os

from pydantic import Field

from coop_substrate.enrol import settle_newcomers
from coop_substrate.errors import Refusal
from coop_substrate.files import LOCK_TIMEOUT_SECONDS, read_note, write_atomic
from coop_substrate.names import OVERSEER, same
from coop_substrate.rooms.grammar import tagged
from coop_substrate.rooms.stamp import check_text, new_nonce
from coop_substrate.times import LONGEST, iso, parse_moment
from quartermaster.fold import Assignment
from quartermaster.journal.events import Expectation, Intended, Terms
from quartermaster.ledger import PENDING
from quartermaster.normals import expectation
from quartermaster.overseer import Overseer
from quartermaster.results import DelegateResult
from quartermaster.tick.listen import catch_up, send_lock, settle
from quartermaster.tick.send import check_seated, unrecorded
from quartermaster.tools.addressing import resolve
from quartermaster.tools.arguments import Key, Text, ToolArguments
from quartermaster.wording import whole_number

DESCRIPTION = "Post a request in an agent's room and open an assignment for it. Does not wait for the agent."


class Arguments(ToolArguments):
    agent: Text = Field(description="An agent's exact nick, or a team's room.")
    request: Text = Field(description="All that the agent needs to do the work.")
    expect_minutes: float | None = Field(
        None, gt=0.00001, le=LONGEST.days * 1440, description="The normal silence, after which it is chased."
    )
    due: Text | None = Field(None, description="A deadline: a duration such as 2h, 17:00, or an ISO time.")
    key: Key = None


def run(overseer: Overseer, arguments: Arguments, redo_of: str | None = None) -> DelegateResult:
    check_text(arguments.request, "request")
    settle_newcomers(overseer.home.coop, overseer.roster)
    catch_up(overseer)
    nick, room = resolve(overseer, arguments.agent)
    check_text(tagged(nick, "a-" + "9" * 18, "request", arguments.request), "request")
    nonce = new_nonce(arguments.key and f"delegate {arguments.key}")
    lock = send_lock(overseer, nonce)
    if not lock.acquire(LOCK_TIMEOUT_SECONDS):
        raise Refusal("busy", f'Another process is still sending the request with the key "{arguments.key}".')
    try:
        earlier_id = _earlier_attempt(overseer, nonce, nick, room, arguments)
        with overseer.ledger.reading():
            if earlier := overseer.ledger.find(earlier_id or ""):
                return _result(overseer, earlier, repeated=True)
        normal = Expectation(expect_minutes=arguments.expect_minutes, expect_source="delegation")
        if not arguments.expect_minutes:
            normal = expectation(overseer, overseer.roster.agent(nick)) if nick else Expectation()
        intent = Intended(
            agent=nick,
            room=_open_room(overseer, room, nick),
            request=arguments.request,
            key=arguments.key,
            **normal.model_dump(),
            due_at=_deadline(overseer, arguments.due),
            redo_of=redo_of,
            nonce=nonce,
        )
        return _result(overseer, _send(overseer, earlier_id, intent), repeated=False)
    finally:
        lock.release(discard=True)


def _open_room(overseer: Overseer, room: str, nick: str) -> str:
    try:
        overseer.rooms.check_open(room, OVERSEER)
    except Refusal as refusal:
        missing = f"{nick}'s room, {room}, is missing. Nothing was sent. Make it again: qm room add {room}"
        reason = missing if refusal.code == "room_missing" else f"{refusal.reason} Nothing was sent."
        raise Refusal(refusal.code, reason) from None
    return check_seated(overseer, room, nick) if nick else room


def _deadline(overseer: Overseer, due: str | None) -> str | None:
    if due is None:
        return None
    now = overseer.now()
    moment = parse_moment(due, now, overseer.config.timezone, ahead=True)
    if moment <= now:
        raise Refusal("bad_time", f'The deadline "{due}" has already passed. Nothing was sent.')
    return iso(moment)


def _earlier_attempt(overseer: Overseer, nonce: str, nick: str, room: str, arguments: Arguments) -> str | None:
    """The id that this key has had before, with the outcome of that attempt settled."""
    ledger = overseer.ledger
    with ledger.reading():
        for assignment_id in ledger.ids("nonce = ?", nonce):
            terms = [event.data for event in ledger.events_of(assignment_id) if isinstance(event.data, Terms)][-1]
            pending = ledger.ids(f"id = ? AND {PENDING}", assignment_id)
            break
        else:
            return None
    if terms.request != arguments.request or not same(terms.agent or terms.room, nick or room):
        raise Refusal(
            "key_conflict",
            f'The key "{arguments.key}" belongs to {assignment_id}, which asked something else or somebody else. '
            "Nothing was sent. Use a new key.",
            id=assignment_id,
        )
    if pending:
        settle(overseer, assignment_id, terms.room, "its sender stopped before the request was posted.")
    return assignment_id


def _new_id(overseer: Overseer) -> str:
    """Runners remember ids that neither a restored journal nor a re-made room does, so the last is kept with them."""
    folder = os.path.join(overseer.home.coop.path, "run")
    os.makedirs(folder, exist_ok=True)
    assignment_id = overseer.ledger.next_id(past=read_note(os.path.join(folder, ".last-id")))
    write_atomic(os.path.join(folder, ".last-id"), assignment_id, durable=False)
    return assignment_id


def _send(overseer: Overseer, earlier_id: str | None, intent: Intended) -> Assignment:
    ledger = overseer.ledger
    with ledger.writing():
        assignment_id = earlier_id or _new_id(overseer)
        ledger.record(assignment_id, overseer.actor, intent)
    trouble = None
    try:
        overseer.rooms.post(
            intent.room,
            OVERSEER,
            tagged(intent.agent, assignment_id, "request", intent.request),
            intent.nonce,
        )
    except Refusal as refusal:
        trouble = refusal  # The post may have been stored all the same. The room decides.
    try:
        settle(
            overseer,
            assignment_id,
            intent.room,
            trouble.reason if trouble else "the room lost the request at once.",
        )
    except Refusal as refusal:
        raise trouble or unrecorded(assignment_id, "The request", refusal) from None
    with ledger.reading():
        if assignment := ledger.find(assignment_id):
            return assignment
        if ledger.ids(f"id = ? AND {PENDING}", assignment_id):
            raise Refusal(
                "unknown_outcome",
                f"The room {intent.room} can't be read, so it is not known whether {assignment_id} was posted. "
                "Do not send it again: it opens by itself if the request turns out to be there.",
                id=assignment_id,
            )
    cause = trouble or Refusal("undelivered", f"The room {intent.room} lost the request as it was posted.")
    raise Refusal(cause.code, f"{cause.reason} No assignment was opened.")


def _result(overseer: Overseer, assignment: Assignment, *, repeated: bool) -> DelegateResult:
    result: DelegateResult = {
        "ok": True,
        "id": assignment.id,
        "agent": assignment.agent or None,
        "room": assignment.room,
        "message": assignment.terms.message.citation,
        "expect_minutes": whole_number(assignment.terms.expect_minutes),
        "due_at": assignment.terms.due_at,
        "repeated": repeated,
    }
    member = overseer.roster.find(assignment.agent)
    if member and member.launched and not assignment.picked_up and not overseer.runner_is_live(member):
        result["note"] = f"{member.nick} has no runner just now, so the request waits until `qm up` starts one."
    return result
