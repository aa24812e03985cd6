"""Turn the lines about a permission request into events: the runner's two, and the overseer's `/permit`.

An agent can post under its runner's name, so nothing in a request is trusted. A forged one is only an inbox item: the
answer to it fits no call that a runner holds, and "always" can save only a rule that the owner was shown.
"""

import re
from collections.abc import Iterator

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, is_team_room, same
from coop_substrate.formats.text import excerpt, spelled_out, well_formed
from coop_substrate.formats.times import iso, read_iso
from coop_substrate.protocol.grammar import ParsedLine
from coop_substrate.protocol.permissions import MOST_DETAIL_CHARACTERS, SHELL, Outcome, PermissionEnd, PermissionRequest
from coop_substrate.protocol.records import PermitRecord, filled
from coop_substrate.roster.members import Member
from quartermaster.fold import Assignment
from quartermaster.ingest.outcome import PendingEvent, clamp_time
from quartermaster.journal import events
from quartermaster.journal.events import StoredMessage
from quartermaster.ledger import permissions
from quartermaster.ledger.permissions import Permission
from quartermaster.ledger.snapshot import Snapshot

COMMANDS = ("permission", "permission-ended")
MOST_WAITING = 50  # For one agent.
_MOST_ASSIGNMENTS = 50
_MOST_RULES = 10
_MOST_TOOL_CHARACTERS = 200
_MOST_NOTE_CHARACTERS = 4_000
_MOST_LINE_CHARACTERS = 13 * MOST_DETAIL_CHARACTERS  # JSON may take twelve characters to write one.


def from_runner(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> list[PendingEvent]:
    """Return the events for a `/permission` or `/permission-ended` line. Raises Refusal."""
    member = snapshot.roster.agent(message.nick)
    if message.trust != "verified" or not is_team_room(message.room):
        raise Refusal("unverified", "it takes a stamp, in an agent's room")
    if len(said.body) > _MOST_LINE_CHARACTERS:
        raise Refusal("too_long", "it is too long")
    return list((_asked if said.command == "permission" else _ended)(snapshot, member, message, said.body))


def _asked(snapshot: Snapshot, member: Member, message: StoredMessage, body: str) -> Iterator[PendingEvent]:
    journal, request = snapshot.ledger.journal, filled(PermissionRequest(), body)
    if not (request and request.tool.strip() and (until := read_iso(request.until))):
        raise Refusal("bad_argument", "it takes a JSON object with a tool, and the time at which it expires")
    if len(request.detail) > MOST_DETAIL_CHARACTERS or len(request.tool) > _MOST_TOOL_CHARACTERS:
        raise Refusal("too_long", "it is too long")
    if earlier := permissions.with_digest(journal, request.digest):
        raise Refusal("bad_argument", f"it repeats {earlier.id}")
    if permissions.count_unanswered(snapshot, member.nick) >= MOST_WAITING:
        raise Refusal("busy", f"{member.nick} has {MOST_WAITING} requests waiting already")
    named = filter(None, map(snapshot.ledger.find, dict.fromkeys(map(well_formed, request.about[:_MOST_ASSIGNMENTS]))))
    own = [work for work in named if same(work.agent, member.nick) and not _was_done(work)]
    id, rules = permissions.next_id(journal), _rules_to_offer(request) if member.runs_a_cli else ()
    asked = events.PermissionAsked(
        message=message,
        id=id,
        digest=request.digest,
        agent=member.nick,
        tool=well_formed(request.tool),
        detail=well_formed(request.detail),
        note=well_formed(excerpt(request.note, _MOST_NOTE_CHARACTERS)),
        rules=rules,
        about=tuple(work.id for work in own),
        until=iso(until),
    )
    yield PendingEvent(None, message.nick, asked)
    for work in own:
        # After a restore, a later word in the assignment's own room may have been read first.
        if not (work.closed or (work.hold and message.at < work.hold.message.at)):
            awaited = events.PermissionAwaited(message=_cited(message, work), id=id, until=asked.until)
            yield PendingEvent(work.id, message.nick, awaited)


def _was_done(work: Assignment) -> bool:
    """Return whether the agent closed the work itself. A request that crossed with a cancel stays tied to its work."""
    return work.closed is not None and work.closed.outcome != "cancelled"


def _rules_to_offer(request: PermissionRequest) -> tuple[str, ...]:
    """Return the request's rules, or none unless each is plain to read and fits the call."""

    def fits(rule: str) -> bool:
        parts = re.fullmatch(r"(?a)([A-Za-z][\w.-]{0,200})(?:\(([^()\n]{1,500})\))?", rule)
        if not parts or spelled_out(rule) != rule:
            return False
        if parts[1] != SHELL:
            return request.tool != SHELL or bool(parts[2])
        command = re.sub(r"[: ]\*\Z", "", parts[2] or "").strip()
        return request.tool == SHELL and bool(command) and "*" not in command and command in request.detail

    return request.rules if len(request.rules) <= _MOST_RULES and all(map(fits, request.rules)) else ()


def _ended(snapshot: Snapshot, member: Member, message: StoredMessage, body: str) -> Iterator[PendingEvent]:
    end = filled(PermissionEnd(), body)
    if not (end and end.outcome in tuple(Outcome)):
        raise Refusal("bad_argument", "it takes a JSON object with a request and an outcome")
    permission = permissions.with_digest(snapshot.ledger.journal, end.request)
    if not (permission and same(permission.asked.agent, member.nick)):
        raise Refusal("unknown_id", f"it names no request of {member.nick}'s")
    if not permission.end:
        ended = events.PermissionEnded(message=message, id=permission.id, outcome=end.outcome)
        yield PendingEvent(None, message.nick, ended)
        yield from _lift_holds(snapshot, permission, message)


def from_overseer(snapshot: Snapshot, message: StoredMessage, record: PermitRecord) -> Iterator[PendingEvent]:
    """Yield the events for a `/permit` line. Only the first answer to a request counts, as it does for the runner."""
    permission = permissions.with_digest(snapshot.ledger.journal, record.request)
    if permission and not permission.answer:
        answered = events.PermissionAnswered(
            message=message, id=permission.id, allow=record.allow, always=record.always, reason=record.reason
        )
        yield PendingEvent(None, record.by or snapshot.roster.owner, answered)
        yield from _lift_holds(snapshot, permission, message)


def _lift_holds(snapshot: Snapshot, permission: Permission, message: StoredMessage) -> Iterator[PendingEvent]:
    for work in filter(None, map(snapshot.ledger.find, permission.asked.about)):
        if permission.id in work.permission_expiries and not work.closed:
            yield PendingEvent(
                work.id, OVERSEER, events.PermissionSettled(message=_cited(message, work), id=permission.id)
            )


def _cited(message: StoredMessage, work: Assignment) -> StoredMessage:
    """Shorten a line for an assignment's own event. The request's event has it whole."""
    shortened = message.model_copy(update={"text": excerpt(message.text), "written": None, "stamp": None})
    return clamp_time(shortened, work.terms.message.at)
