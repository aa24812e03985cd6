"""Follow an agent or an assignment: its turns' entries as they come, and what is going on between turns."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import same
from coop_substrate.formats.times import format_duration, iso
from coop_substrate.remote.accounts import remote_address
from coop_substrate.roster.members import Member
from coop_substrate.runner.brakes import FLEET, paused_nicks
from coop_substrate.runner.latest_turn import latest_turn, preparing_for
from coop_substrate.runner.takeover import taken_over_by
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import catch_up_to_show
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.rows import assignment_row
from quartermaster.overseer import Overseer
from quartermaster.views.activity import Entry, LogFollower

POLL_SECONDS = 0.1
# One turn often follows another at once, and a turn goes on for a moment after it has closed its work.
SETTLE_SECONDS = 2.0


def watch(overseer: Overseer, subject: str, *, follow: bool) -> Iterator[Entry]:
    """Yield the entries of an agent's or an assignment's turns, with `idle` ones between turns and `closed` last.

    Without `follow`, yield the latest turn and how things stand, and stop.
    """
    is_id = not overseer.roster.find(subject) and re.fullmatch("a-[0-9]+", canonical_id(subject))
    if is_id:
        catch_up_to_show(overseer)
    watcher = Watcher(overseer, canonical_id(subject) if is_id else "", subject, follow=follow)
    try:
        while True:
            yield from watcher.look()
            if watcher.is_over or not follow:
                return
            time.sleep(POLL_SECONDS)
    finally:
        watcher.close()


def obstacle_to_turn(overseer: Overseer, member: Member) -> str:
    """Say what keeps the agent from starting a turn, if anything is known to."""
    root, nick = overseer.home.coop, member.nick
    if taken_over_by(root, nick):
        return f"{nick} is taken over in a terminal."
    if paused := paused_nicks(root) & {FLEET, nick.lower()}:
        return f"{nick} is paused: qm resume" + f" {nick}" * (FLEET not in paused)
    return "" if overseer.runner_is_live(member) else f"{nick} has no runner: qm up"


class Watcher:
    """What has been shown so far of an assignment or, with no `id`, of an agent."""

    def __init__(self, overseer: Overseer, id: str, nick: str, *, follow: bool) -> None:
        self.is_over = False
        self._overseer = overseer
        self._id = id
        self._nick = nick
        self._follow = follow
        self._log: LogFollower | None = None
        self._shown: object = None  # The kind of standstill that was last reported.
        self._quiet_until = 0.0

    def close(self) -> None:
        if self._log:
            self._log.close()

    def look(self) -> list[Entry]:
        """Return what is new since the last look."""
        overseer, is_first = self._overseer, self._shown is None
        with suppress(Refusal):  # A config in mid-edit leaves the last good one in force.
            overseer.refresh()
        work = self._work()
        member = self._member(work)
        turn = latest_turn(overseer.home.coop, member.nick) if member else None
        is_running = bool(turn and turn.is_running and (not self._id or self._id in turn.status.tags))
        entries = self._read_log(member)
        if is_first and self._follow and not (work or is_running):  # An agent's last turn is old news.
            entries = [entry for entry in entries if not turn or entry["turn"] != turn.status.turn]
        if is_running and not (work and work.closed):
            self._shown, self._quiet_until = "running", time.monotonic() + SETTLE_SECONDS
        elif work and work.closed:
            if not is_running or time.monotonic() >= self._quiet_until:
                self.is_over = True
                entries.append(self._remark("closed", f"{work.id} is closed: {self._standing(work)}", work))
        elif time.monotonic() >= self._quiet_until:
            obstacle = obstacle_to_turn(overseer, member) if member else ""
            if (standstill := (work and (work.agent, work.state(overseer.now())), obstacle)) != self._shown:
                self._shown = standstill
                entries.append(self._remark("idle", f"{self._nothing_runs(member, work)} {obstacle}".strip(), work))
        return entries

    def _work(self) -> Assignment | None:
        if not self._id:
            return None
        ledger = self._overseer.ledger
        with ledger.reading():
            room = ledger.get(self._id).room
        catch_up_to_show(self._overseer, [room])
        with ledger.reading():
            return ledger.get(self._id)

    def _member(self, work: Assignment | None) -> Member | None:
        """Return the agent to watch, if there is one now. Refuse one whose turns are not run here."""
        roster = self._overseer.roster
        member = roster.find(work.agent) if work else roster.agent(self._nick)
        if not member or member.launched:
            return member
        if work and work.closed:
            return None
        if address := remote_address(self._overseer.home.coop, member.nick):
            why = f"{member.nick} is {address}, on another host, and only that host sees its turns."
        else:
            pane = f", in tmux at {member.tmux}" if member.tmux else ""
            why = f"{member.nick} is attached: it runs in a terminal of its own{pane}, and its turns show there."
        said = f"qm show {work.id}" if work else f"qm room tail {self._overseer.room_of(member)}"
        raise Refusal("not_launched", f"{why} To see what it has said: {said}")

    def _read_log(self, member: Member | None) -> list[Entry]:
        entries = self._log.read() if self._log else []
        if member and not (self._log and same(self._log.nick, member.nick)):
            self.close()
            self._log = LogFollower(self._overseer.home.coop, member.nick)
            entries += self._log.read()
        return [entry for entry in entries if not self._id or self._id in entry["tags"]]

    def _standing(self, work: Assignment) -> str:
        return assignment_row(self._overseer, work, self._overseer.now(), observed=True)["standing"]

    def _nothing_runs(self, member: Member | None, work: Assignment | None) -> str:
        if member and (tag := preparing_for(self._overseer.home.coop, member.nick)) and (not work or work.id == tag):
            return f"{member.nick} is setting up the workspace for {tag}."
        if work:
            return f"No turn is running for {work.id} ({work.party}): {self._standing(work).rstrip('.')}."
        assert member
        if not (turn := latest_turn(self._overseer.home.coop, member.nick)):
            return f"{member.nick} has no turn running."
        if not turn.status.ended_at:
            return f"{member.nick} has no turn running. Its last was cut off."
        since = self._overseer.now() - datetime.fromisoformat(turn.status.ended_at)
        return f"{member.nick} has no turn running. Its last ended {format_duration(since)} ago."

    def _remark(self, kind: str, text: str, work: Assignment | None) -> Entry:
        agent = work.agent or None if work else self._overseer.roster.agent(self._nick).nick
        entry = {"at": iso(self._overseer.now()), "kind": kind, "text": text, "agent": agent, "turn": None}
        outcome = {"outcome": work.closed.outcome} if work and work.closed else {}
        return entry | {"tags": [work.id] if work else []} | outcome
