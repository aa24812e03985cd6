"""Put a turn's held tool calls to the owner, and carry out the answers.

A request is noted in the turn's record before it is posted, and its outcome before the CLI is told. So after a crash
the next runner reports each truly: a call that was never answered did not run.
"""

from datetime import datetime

from coop_substrate.formats.times import format_duration, iso
from coop_substrate.inbox import Inbox, notes
from coop_substrate.protocol.permissions import Outcome, PermissionEnd, PermissionRequest
from coop_substrate.protocol.records import PermitRecord, read_record
from coop_substrate.roster.members import Member
from coop_substrate.runner import turn_record
from coop_substrate.runner.brakes import Brakes
from coop_substrate.runner.replies import post_once
from coop_substrate.runtimes.driver import Decision
from coop_substrate.runtimes.live_turn import LiveTurn
from coop_substrate.runtimes.runtime import AgentPost, Turn
from coop_substrate.runtimes.turn_events import PermissionNeeded
from coop_substrate.system import clock


class HeldCalls:
    """The permission requests of one running turn."""

    def __init__(self, live: LiveTurn) -> None:
        self._live = live
        self._requests: dict[str, PermissionRequest] = {}  # By the CLI's id, until they are answered.
        self._posted: set[str] = set()
        self._count = 0
        self._is_waiting = False

    def step(self, inbox: Inbox, member: Member, turn: Turn) -> float | None:
        """Answer what can be answered, and post what is new. Return the seconds until a request expires."""
        held = {call.id: call for call in self._live.held_calls()}
        for id, request in list(self._requests.items()):
            outcome, decision = _verdict(inbox, member, request) if id in held else (Outcome.WITHDRAWN, Decision(False))
            if outcome:
                self._settle(inbox, turn, id, outcome, decision)
                held.pop(id, None)
        post_outcomes(inbox, member, turn)
        for call in held.values():
            self._ask(inbox, member, turn, call)
        if self._is_waiting != bool(held):
            with Brakes.open(inbox.rooms.root) as brakes:
                brakes.set_waiting_for_owner(turn.id, bool(held))
            self._is_waiting = bool(held)
        ends = [datetime.fromisoformat(request.until) for request in self._requests.values()]
        return max(0, (min(ends) - clock.now()).total_seconds()) if ends else None

    def _settle(self, inbox: Inbox, turn: Turn, id: str, outcome: Outcome, decision: Decision) -> None:
        digest = self._requests[id].digest
        turn.permissions[digest] = outcome
        turn_record.save(inbox, turn)
        del self._requests[id]
        if not self._live.answer(id, decision, outcome):
            turn.permissions[digest] = Outcome.WITHDRAWN
            turn_record.save(inbox, turn)

    def _ask(self, inbox: Inbox, member: Member, turn: Turn, call: PermissionNeeded) -> None:
        if call.id not in self._requests:
            self._count += 1
            mask = self._live.mask
            self._requests[call.id] = PermissionRequest(
                turn.id,
                self._count,
                call.tool,
                mask(call.detail),
                mask(call.note),
                call.rules if all(mask(rule) == rule for rule in call.rules) else (),
                tuple(thread.tag for thread in inbox.threads(turn.tags) if not thread.ending),
                iso(clock.now() + member.permission_timeout),
            )
        if (request := self._requests[call.id]).digest not in self._posted:
            turn.permissions[request.digest] = ""
            turn_record.save(inbox, turn)
            turn_record.save_spare(inbox.rooms.root, member.nick, turn)
            post_once(inbox, member, AgentPost(member.room, request.line(), "permission"), request.digest)
            self._posted.add(request.digest)


def _verdict(inbox: Inbox, member: Member, request: PermissionRequest) -> tuple[Outcome | None, Decision]:
    """Return what becomes of a held call now, and what its CLI is told. With no outcome it goes on waiting."""
    if gone := [thread.tag for thread in inbox.threads(request.about) if thread.ending in ("cancel", "handover")]:
        return Outcome.WITHDRAWN, Decision(False, reason=f"Not run, because {gone[0]} was withdrawn meanwhile.")
    if clock.now() >= datetime.fromisoformat(request.until):
        waited = format_duration(member.permission_timeout)
        reason = f"Not run: the owner did not answer within {waited}. Do not ask again or work around it."
        return Outcome.EXPIRED, Decision(False, reason=reason)
    for record in map(read_record, inbox.note(notes.ORDERS) or []):
        if isinstance(record, PermitRecord) and record.request == request.digest:
            if record.allow:
                return Outcome.ALLOWED, Decision(True, always=record.always and bool(request.rules))
            return Outcome.DENIED, Decision(False, reason=f"The owner denied this. {record.reason}".strip())
    return None, Decision(False)


def post_outcomes(inbox: Inbox, member: Member, turn: Turn, *, turn_is_over: bool = False) -> None:
    """Post what became of each request that has an outcome. Once the turn is over, any other is withdrawn."""
    for digest, outcome in list(turn.permissions.items()):
        if outcome or turn_is_over:
            line = PermissionEnd(digest, outcome or Outcome.WITHDRAWN).line()
            post_once(inbox, member, AgentPost(member.room, line, "permission ended"), digest)
            del turn.permissions[digest]
            turn_record.save(inbox, turn)
