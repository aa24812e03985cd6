"""Take an agent's mesh turn for it: check the brakes, lock the edge, run its program and append the reply."""

import logging
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import iso
from coop_substrate.mesh import delays, launcher, locks, messaging, prompt, relay, sessions
from coop_substrate.mesh.brakes import admit_turn, count_reply, last_counted_turn
from coop_substrate.mesh.delays import Delay
from coop_substrate.mesh.edge import Edge
from coop_substrate.mesh.messaging import SendResult
from coop_substrate.mesh.store import Mesh, MeshStore
from coop_substrate.mesh.topology import PARKED
from coop_substrate.protocol.slash_commands import alert_line, usage_line
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.members import Limits, Member
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.runner.brakes import Brakes
from coop_substrate.runner.running_turns import mesh_folder, mesh_lock
from coop_substrate.runtimes.driver import Report
from coop_substrate.runtimes.headless_cli import SHORTEST_PAUSE
from coop_substrate.system import clock

log = logging.getLogger("coop")


@dataclass(frozen=True)
class MeshTurnOutcome:
    """The result of one attempt to take a mesh turn."""

    agent: str
    edge: Edge
    state: str  # replied, waiting (for a dispatch), locked, held or failed.
    why: str = ""
    sent: SendResult = field(default_factory=SendResult)

    def __str__(self) -> str:
        if self.state != "replied":
            return f"{self.agent} on {self.edge.id}: {self.state}: {self.why}"
        asked = self.sent.waiting_for
        then = f"asked {', '.join(asked)}" if asked else f"→ {self.sent.next}"
        return f"{self.agent} on {self.edge.id}: {one_line(self.sent.body)} ({then})"


def _post(store: MeshStore, member: Member, line: str, occasion: str) -> None:
    """Post a line in the member's room, which is the only way to reach the overseer.

    Do nothing if there is no coop, or the agent is not a member.
    """
    if store.root and store.roster and store.roster.find(member.nick):
        try:
            RoutedRooms(store.root, store.roster).post(member.room, member.nick, line, new_nonce(occasion))
        except Refusal as refusal:
            log.warning("%s: %s", member.nick, refusal.reason)


def _report_stall(store: MeshStore, member: Member, edge: Edge, delay: Delay) -> None:
    if not delay.told:
        again = "" if delay.until else f". `qm resume {member.nick}` has it try again"
        line = alert_line("paused" if delay.until else "stalled", f"in the mesh, on {edge.key}: {delay.why}{again}")
        _post(store, member, line, f"{edge.key} {delay.answering} {delay.since}")
        delays.save(edge, replace(delay, told=True))


def _not_due(mesh: Mesh, edge: Edge, me: str) -> MeshTurnOutcome | None:
    if lock := locks.read_lock(edge):
        return MeshTurnOutcome(me, edge, "locked", f"by {lock}")
    if names := relay.unanswered(mesh, edge, me):
        return MeshTurnOutcome(me, edge, "waiting", f"for {', '.join(names)}")
    if asker := relay.asked_for(mesh, me, edge.other(me)):
        return MeshTurnOutcome(me, edge, "waiting", f"this answer is for its turn on {asker.id}")
    return None


def _park_as_the_peer_meant(edge: Edge, me: str) -> bool:
    """Park the edge if the peer handed over the turn though its section parks it. Return whether that was so."""
    if not edge.is_parked_by_peer_of(me):
        return False
    with locks.holding(edge, me):
        if edge.turn() == me and edge.is_parked_by_peer_of(me):
            edge.set_turn(PARKED)
    return True


def take_turn(mesh: Mesh, edge: Edge, me: str, stop: threading.Event, *, retry: bool) -> MeshTurnOutcome | None:
    """Run one turn of `me` on this edge. Return None if it is not that agent's turn.

    A turn that failed is run again only with `retry`, or after `qm resume`.
    """
    locks.clear_stale(edge)
    if edge.turn() != me or stop.is_set():
        return None
    relay.deliver_queued(mesh, edge, me)
    if not_due := _not_due(mesh, edge, me):
        return not_due
    if relay.park_if_used(edge, me) or _park_as_the_peer_meant(edge, me):
        return None
    member, root = launcher.program_of(mesh, me), launcher.host_root(mesh.store)
    os.makedirs(mesh_folder(root, member.nick), mode=0o700, exist_ok=True)
    one_at_a_time = mesh_lock(root, member.nick)
    if not one_at_a_time.acquire(0.1, holder=edge.key):
        return MeshTurnOutcome(me, edge, "held", "it is taking another turn in the mesh")
    try:
        turn_id, answering = new_nonce(), delays.turn_key(edge)
        if not_due := _not_due(mesh, edge, me):  # Another process may have taken a turn of mine since that look.
            return not_due
        if why := _admit(mesh, edge, member, turn_id, retry=retry):
            return MeshTurnOutcome(me, edge, "held", why)
        report = Report()
        try:
            with locks.holding(edge, me):
                if edge.turn() != me or delays.turn_key(edge) != answering or relay.unanswered(mesh, edge, me):
                    return None
                text, counted = prompt.for_turn(mesh, edge, me), last_counted_turn(mesh, edge)
                # Noted first, so that a host that dies from here on finds the turn cut off and not new.
                cut_off = Delay(answering, launcher.INTERRUPTED, clock.now().timestamp(), stalled=True)
                delays.save(edge, cut_off)
                report = launcher.run_program(mesh, member, me, edge.other(me), text, stop)
                if not report.finished:
                    return MeshTurnOutcome(
                        me, edge, "failed", _record_failure(mesh.store, member, edge, cut_off, report)
                    )
                sent = messaging.append_message(
                    mesh, edge, me, report.final_text.strip(), "reply", park=False, is_reply=True
                )
                delays.clear(edge)
                # Before the lock goes, or the next turn could start without counting this one.
                with Brakes.open(root) as brakes:
                    count_reply(brakes, member, edge, counted, answering)
                return MeshTurnOutcome(me, edge, "replied", sent=sent)
        finally:
            with Brakes.open(root) as brakes:
                brakes.end_mesh_turn(turn_id, report.usage.cost_usd if report.usage else None)
            if report.usage:
                _post(mesh.store, member, usage_line(report.usage, []), turn_id)
    finally:
        one_at_a_time.release()


def _admit(mesh: Mesh, edge: Edge, member: Member, turn_id: str, *, retry: bool) -> str:
    """Check earlier failures and the brakes. Return why the turn may not start.

    If that is empty, the turn has been counted as begun.
    """
    earlier, now = delays.read(edge), clock.now().timestamp()
    with Brakes.open(launcher.host_root(mesh.store)) as brakes:
        if earlier and earlier.stalled and not retry and not 0 < earlier.until <= now:
            if not brakes.resumed_since(member.nick, earlier.since):
                _report_stall(mesh.store, member, edge, earlier)
                return earlier.why
        limits = mesh.store.roster.brakes if mesh.store.roster else Limits()
        brake = admit_turn(brakes, limits, member, mesh, edge, turn_id)
        if not brake:
            return ""
        if brake.trip and brakes.is_mine_to_tell(brake.trip, member.nick):
            _post(mesh.store, member, alert_line("brake", brake.why), brake.trip)
            brakes.mark_told(brake.trip)
    if not earlier or (earlier.why != brake.why and not earlier.stalled):
        delays.save(edge, Delay(delays.turn_key(edge), brake.why, now))
    return brake.why


def _record_failure(store: MeshStore, member: Member, edge: Edge, cut_off: Delay, report: Report) -> str:
    delay = replace(cut_off, why=one_line(report.error, 500))
    if report.limit_resets_at:
        until = max(report.limit_resets_at, clock.now() + SHORTEST_PAUSE)
        delay = replace(delay, why=f"a usage limit, until {iso(until)}", until=until.timestamp())
    _report_stall(store, member, edge, delay)
    return delay.why


def runs_unattended(mesh: Mesh, name: str) -> bool:
    """Return whether this agent's turns may be taken unattended: it is launched, and no session has its name."""
    member = mesh.store.member(name)
    launched = member.launched if member else not mesh.store.root  # With no coop, all are, as in agent-chat.
    return launched and name not in mesh.topology.humans and not sessions.presence(mesh.store, name)


def run(mesh: Mesh, edge: Edge, me: str, stop: threading.Event, *, retry: bool) -> Iterator[MeshTurnOutcome]:
    """Take the turn of `me`, then the turns of those it dispatches to, then its turn again with their answers."""
    while True:
        relay.deliver_queued(mesh, edge, me)
        for name in relay.delivered(mesh, edge, me):
            asked = mesh.edge(me, name)
            # Two agents whose transcripts say that each waits for the other must not be followed for ever.
            if runs_unattended(mesh, name) and len(relay.askers_of(asked.last())) > len(relay.askers_of(edge.last())):
                yield from run(mesh, asked, name, stop, retry=retry)
        outcome = take_turn(mesh, edge, me, stop, retry=retry)
        if outcome:
            yield outcome
        if not outcome or not outcome.sent.waiting_for:
            return
