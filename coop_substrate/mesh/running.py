"""Taking an agent's turn for it: the brakes, the lock, its program, and its reply."""

import logging
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from coop_substrate import clock
from coop_substrate.errors import Refusal
from coop_substrate.members import Limits, Member
from coop_substrate.mesh import holds, launching, locks, prompt, relay, sessions, speaking
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.holds import Held
from coop_substrate.mesh.place import Mesh, Place
from coop_substrate.mesh.speaking import Spoken
from coop_substrate.rooms.commands import alert_line, usage_line
from coop_substrate.rooms.local import LocalRooms
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.runtimes.brakes import Brakes, mesh_folder, mesh_lock
from coop_substrate.runtimes.model import SHORTEST_PAUSE, Report
from coop_substrate.text import one_line
from coop_substrate.times import iso

log = logging.getLogger("coop")


@dataclass(frozen=True)
class Outcome:
    agent: str
    edge: Edge
    state: str  # replied, waiting (for a dispatch), locked, held or failed.
    why: str = ""
    spoken: Spoken = field(default_factory=Spoken)

    def __str__(self) -> str:
        if self.state != "replied":
            return f"{self.agent} on {self.edge.id}: {self.state}: {self.why}"
        asked = self.spoken.waiting_for
        then = f"asked {', '.join(asked)}" if asked else f"→ {self.spoken.next}"
        return f"{self.agent} on {self.edge.id}: {one_line(self.spoken.body)} ({then})"


def _post(place: Place, member: Member, line: str, occasion: str) -> None:
    """Rooms are the only way up to the overseer. With no coop, or no membership, there is nobody to tell."""
    if place.root and place.roster and place.roster.find(member.nick):
        try:
            LocalRooms(place.root, place.roster).post(member.room, member.nick, line, new_nonce(occasion))
        except Refusal as refusal:
            log.warning("%s: %s", member.nick, refusal.reason)


def _stall(place: Place, member: Member, edge: Edge, held: Held) -> None:
    if not held.told:
        again = "" if held.until else f". `qm resume {member.nick}` has it try again"
        line = alert_line("paused" if held.until else "stalled", f"in the mesh, on {edge.key}: {held.why}{again}")
        _post(place, member, line, f"{edge.key} {held.answering} {held.since}")
        holds.note(edge, replace(held, told=True))


def _not_due(mesh: Mesh, edge: Edge, me: str) -> Outcome | None:
    if lock := locks.read_lock(edge):
        return Outcome(me, edge, "locked", f"by {lock}")
    if names := relay.unanswered(mesh, edge, me):
        return Outcome(me, edge, "waiting", f"for {', '.join(names)}")
    if asker := relay.asked_for(mesh, me, edge.other(me)):
        return Outcome(me, edge, "waiting", f"this answer is for its turn on {asker.id}")
    return None


def take_turn(mesh: Mesh, edge: Edge, me: str, stop: threading.Event, *, retry: bool) -> Outcome | None:
    """None if it is not my turn. A turn that failed is run again only with `retry`, or after `qm resume`."""
    locks.clear_stale(edge)
    if edge.turn() != me or stop.is_set():
        return None
    relay.deliver_queued(mesh, edge, me)
    if not_due := _not_due(mesh, edge, me):
        return not_due
    if relay.park_if_used(edge, me):
        return None
    member, root = launching.program_of(mesh, me), launching.host(mesh.place)
    os.makedirs(mesh_folder(root, member.nick), mode=0o700, exist_ok=True)
    one_at_a_time = mesh_lock(root, member.nick)
    if not one_at_a_time.acquire(0.1, holder=edge.key):
        return Outcome(me, edge, "held", "it is taking another turn in the mesh")
    try:
        turn_id, answering = new_nonce(), holds.answering(edge)
        if not_due := _not_due(mesh, edge, me):  # Another process may have taken a turn of mine since that look.
            return not_due
        if why := _held(mesh, edge, member, turn_id, retry=retry):
            return Outcome(me, edge, "held", why)
        report = Report()
        try:
            with locks.holding(edge, me):
                if edge.turn() != me or holds.answering(edge) != answering or relay.unanswered(mesh, edge, me):
                    return None
                text = prompt.for_turn(mesh, edge, me)
                # Noted first, so that a host that dies from here on finds the turn cut off and not new.
                cut_off = Held(answering, launching.INTERRUPTED, clock.now().timestamp(), stalled=True)
                holds.note(edge, cut_off)
                report = launching.ask(mesh, member, me, edge.other(me), text, stop)
                if not report.finished:
                    return Outcome(me, edge, "failed", _fail(mesh.place, member, edge, cut_off, report))
                spoken = speaking.speak(mesh, edge, me, report.final_text.strip(), "reply", park=False, is_reply=True)
                holds.clear(edge)
                wrote = holds.answering(edge)
                # Before the lock goes, or the next turn could start without counting this one.
                with Brakes.open(root) as brakes:
                    brakes.count_exchange(edge.key, answering, wrote, member.nick)
                return Outcome(me, edge, "replied", spoken=spoken)
        finally:
            with Brakes.open(root) as brakes:
                brakes.end_mesh_turn(turn_id, report.usage.cost_usd if report.usage else None)
            if report.usage:
                _post(mesh.place, member, usage_line(report.usage, []), turn_id)
    finally:
        one_at_a_time.release()


def _held(mesh: Mesh, edge: Edge, member: Member, turn_id: str, *, retry: bool) -> str:
    """Why the turn may not start. If that is empty, it has been counted as begun."""
    earlier, now = holds.read(edge), clock.now().timestamp()
    with Brakes.open(launching.host(mesh.place)) as brakes:
        if earlier and earlier.stalled and not retry and not 0 < earlier.until <= now:
            if not brakes.resumed_since(member.nick, earlier.since):
                _stall(mesh.place, member, edge, earlier)
                return earlier.why
        limits = mesh.place.roster.brakes if mesh.place.roster else Limits()
        hold = brakes.admit_to_mesh(limits, member, turn_id, edge.key, holds.answering(edge))
        if not hold:
            return ""
        if hold.trip and brakes.is_mine_to_tell(hold.trip, member.nick):
            _post(mesh.place, member, alert_line("brake", hold.why), hold.trip)
            brakes.mark_told(hold.trip)
    if not earlier or (earlier.why != hold.why and not earlier.stalled):
        holds.note(edge, Held(holds.answering(edge), hold.why, now))
    return hold.why


def _fail(place: Place, member: Member, edge: Edge, cut_off: Held, report: Report) -> str:
    held = replace(cut_off, why=one_line(report.error, 500))
    if report.limit_resets_at:
        until = max(report.limit_resets_at, clock.now() + SHORTEST_PAUSE)
        held = replace(held, why=f"a usage limit, until {iso(until)}", until=until.timestamp())
    _stall(place, member, edge, held)
    return held.why


def answers_by_itself(mesh: Mesh, name: str) -> bool:
    """Whether a turn may be taken for this agent without its asking: it is launched, and no session has its name."""
    member = mesh.place.member(name)
    launched = member.launched if member else not mesh.place.root  # With no coop, all are, as in agent-chat.
    return launched and name not in mesh.topology.humans and not sessions.presence(mesh.place, name)


def run(mesh: Mesh, edge: Edge, me: str, stop: threading.Event, *, retry: bool) -> Iterator[Outcome]:
    """My turn, then the turns of those whom I dispatch to, then mine again with their answers."""
    while True:
        relay.deliver_queued(mesh, edge, me)
        for name in relay.delivered(mesh, edge, me):
            asked = mesh.edge(me, name)
            # Two agents whose transcripts say that each waits for the other must not be followed for ever.
            if answers_by_itself(mesh, name) and len(relay.chain_of(asked.last())) > len(relay.chain_of(edge.last())):
                yield from run(mesh, asked, name, stop, retry=retry)
        outcome = take_turn(mesh, edge, me, stop, retry=retry)
        if outcome:
            yield outcome
        if not outcome or not outcome.spoken.waiting_for:
            return
