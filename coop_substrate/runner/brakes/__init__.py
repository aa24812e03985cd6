"""Brakes: pauses and limits on turns, which need no model. Turns are counted in one file that every runner shares.

A brake only ever delays: the lines stay waiting, and are handed over when it lifts. Turns in the mesh count with those
in rooms, and a launched agent takes one turn at a time across both. All that the brakes know of the mesh is the
lock on such a turn, `admit_mesh_turn` and `end_mesh_turn`.

Pauses are in `pauses.json`, and the database has a copy of them, since that is where release 0.1.0 keeps them. An agent
is paused if either says so, and so losing one of the two resumes nobody.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime

from coop_substrate.formats.errors import Refusal
from coop_substrate.inbox import Inbox, InboxLine, notes
from coop_substrate.roster.members import Limits, Member, Roster
from coop_substrate.roster.paths import Root
from coop_substrate.runner import checked_folders, pauses
from coop_substrate.runner.brakes import wake_depth
from coop_substrate.runner.brakes.brake import FLEET, Brake, BrakeScope
from coop_substrate.runner.brakes.caps import DAY_SECONDS, Caps, resumed_at
from coop_substrate.runner.brakes.migrations import MIGRATIONS
from coop_substrate.runner.brakes.wake_depth import WakeDepth
from coop_substrate.runner.running_turns import MESH_PREFIX, RunningTurns
from coop_substrate.runner.takeover import takeover_lock
from coop_substrate.runtimes.runtime import Turn
from coop_substrate.system import clock
from coop_substrate.system.files import signature
from coop_substrate.system.state_db import open_state, transaction

__all__ = ["FLEET", "Brake", "BrakeScope", "Brakes", "paused_nicks"]


def _path(root: Root) -> str:
    return root.run_path(".brakes.db")


def paused_nicks(root: Root) -> set[str]:
    """Return the paused nicks in lower case, with FLEET if everyone is paused. Creates no database."""
    if not os.path.exists(_path(root)):
        return _saved_pauses(root)
    with Brakes.open(root) as brakes:
        return brakes.paused()


def _saved_pauses(root: Root) -> set[str]:
    """Return the nicks in `pauses.json`. A damaged file may have named anybody, so it pauses the fleet."""
    saved = pauses.read_or_damage(root)
    return {FLEET} if isinstance(saved, Refusal) else saved


class Brakes:
    """The fleet's shared database of turns, pauses and tripped brakes."""

    def __init__(self, db: sqlite3.Connection, root: Root) -> None:
        self.running = RunningTurns(db, root)
        self._db = db
        self._root = root
        self._now = clock.now().timestamp()
        self._caps = Caps(db, self.running, self._now)

    @classmethod
    @contextmanager
    def open(cls, root: Root) -> Iterator["Brakes"]:
        os.makedirs(os.path.dirname(_path(root)), exist_ok=True)
        with open_state(_path(root), MIGRATIONS) as db:
            brakes = cls(db, root)
            brakes._save_copied_pauses()
            yield brakes

    def paused(self) -> set[str]:
        """Return the paused nicks in lower case, with FLEET if everyone is paused."""
        return _saved_pauses(self._root) | self._copied_pauses()

    def pause(self, nick: str) -> None:
        """Pause an agent or, with FLEET, everyone. Only the latter is possible while `pauses.json` is damaged."""
        with pauses.lock(self._root):
            pauses.write(self._root, self._pauses_to_change(nick) | {nick.lower()})
            self._db.execute(
                "INSERT INTO switches (nick, paused, resumed) VALUES (?, 1, 0) ON CONFLICT DO UPDATE SET paused = 1",
                (nick.lower(),),
            )

    def resume(self, nick: str) -> None:
        """Lift the pause, and reset every count for this agent (or, with FLEET, for all)."""
        with pauses.lock(self._root):
            others = self._pauses_to_change(nick) - {nick.lower()}
            with transaction(self._db):
                if nick == FLEET:
                    self._db.execute("DELETE FROM switches")
                self._db.execute(
                    "INSERT OR REPLACE INTO switches (nick, paused, resumed) VALUES (?, 0, ?)",
                    (nick.lower(), self._now),
                )
            pauses.write(self._root, set() if nick == FLEET else others)

    def _pauses_to_change(self, nick: str) -> set[str]:
        """Return the pauses as they stand. A word about the whole fleet may replace a damaged file, and no other."""
        return (_saved_pauses if nick == FLEET else pauses.read)(self._root) | self._copied_pauses()

    def _copied_pauses(self) -> set[str]:
        return {nick for (nick,) in self._db.execute("SELECT nick FROM switches WHERE paused")}

    def _save_copied_pauses(self) -> None:
        """Add to `pauses.json` the pauses that only the database has, as in a home of an earlier release.

        If that fails they hold all the same, and it is tried again.
        """
        with suppress(Refusal, OSError):
            if (copied := self._copied_pauses()) and copied - pauses.read(self._root):
                with pauses.lock(self._root):  # Both are read again, since a resume may have come first.
                    pauses.write(self._root, pauses.read(self._root) | self._copied_pauses())

    def admit(
        self, inbox: Inbox, member: Member, turn: Turn, lines: list[InboxLine], *, uses_model: bool
    ) -> Brake | None:
        """Record the turn as started, or return the brake that stops it."""
        assert inbox.rooms.roster is not None
        nick = member.nick.lower()
        with transaction(self._db):
            if any(turn_id.startswith(MESH_PREFIX) for turn_id in self.running.of_agent(nick)):
                return Brake("it is taking a turn in the mesh, and starts on this when that ends")
            self._db.execute("UPDATE turns SET ended = started WHERE nick = ? AND ended IS NULL", (nick,))
            wake = wake_depth.of_turn(self._db, inbox, turn, lines, resumed_at(self._db, nick))
            brake = self.usage_limit_brake(inbox) or self._pause_brake(nick) or wake_depth.brake(inbox, wake, lines)
            workspace = checked_folders.working_folder(self._root, member) if member.workspace else ""
            brake = brake or self._workspace_brake(inbox.rooms.roster, member, workspace)
            if brake := brake or self._limit_brake(inbox.rooms.roster.brakes, member, uses_model):
                return brake
            kind = "attached" if not member.launched else "model" if uses_model else "program"
            self._begin(turn.id, nick, kind, wake, workspace)
            # A model may say `done` on any of its open work, and a program only on the job that it is given.
            checked_folders.reserve_for_turn(inbox, member, turn.id, inbox.open_tags() if uses_model else turn.tags)
        return None

    def no_admissions(self) -> AbstractContextManager[None]:
        """Return a context in which no turn is admitted, so that a check can find its folder free and take it."""
        return transaction(self._db)

    def is_at_a_cap(self, limits: Limits, member: Member, *, uses_model: bool) -> bool:
        """Return whether a cap on turns or spending would stop a turn.

        The cap on agents running at once does not count, since it lifts as soon as another turn ends.
        """
        return self._caps.on_use(limits, member, uses_model) is not None

    def admit_mesh_turn(
        self, limits: Limits, member: Member, turn_id: str, depth: int, mesh_brake: Brake | None
    ) -> Brake | None:
        """Record a mesh turn as started, or return the brake that stops it. The caller holds the `mesh_lock`.

        `depth` is how many agents' turns led up to it, and `mesh_brake` is the mesh's own reason to stop it, if any.
        """
        nick = member.nick.lower()
        with transaction(self._db):
            self._db.execute(
                "UPDATE turns SET ended = started WHERE nick = ? AND ended IS NULL AND id LIKE ?",
                (nick, MESH_PREFIX + "%"),
            )
            if brake := self._pause_brake(nick) or mesh_brake:
                return brake
            if self.running.of_agent(nick):
                return Brake("it is at work on a turn from its rooms, and starts on this when that ends")
            if brake := self._limit_brake(limits, member, member.runs_a_cli):
                return brake
            kind = "model" if member.runs_a_cli else "program"
            self._begin(MESH_PREFIX + turn_id, nick, kind, WakeDepth(depth, turn_id, None))
        return None

    def end_mesh_turn(self, turn_id: str, cost_usd: float | None) -> None:
        self.end_turn(MESH_PREFIX + turn_id, cost_usd)

    def streak(self, name: str, latest: str, nick: str) -> int:
        """Return the length of a named run of turns. It is 0 unless it ends in `latest`, since `nick` was resumed."""
        query = "SELECT total(turns) FROM exchanges WHERE edge = ? AND wrote = ? AND at >= ?"
        return int(self._db.execute(query, (name, latest, resumed_at(self._db, nick))).fetchone()[0])

    def set_streak(self, name: str, latest: str, turns: int) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO exchanges (edge, turns, wrote, at) VALUES (?, ?, ?, ?)",
            (name, turns, latest, self._now),
        )

    def _begin(self, turn_id: str, nick: str, kind: str, wake: WakeDepth, workspace: str = "") -> None:
        self._db.execute(
            "INSERT INTO turns (id, nick, kind, started, depth, origin, serving, workspace) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (turn_id, nick, kind, self._now, wake.depth, wake.origin, wake.serving, workspace),
        )
        self._db.execute("DELETE FROM turns WHERE started < ?", (self._now - 7 * DAY_SECONDS,))
        self._db.execute("DELETE FROM trips WHERE at < ?", (self._now - 365 * DAY_SECONDS,))

    def withdraw(self, turn_id: str) -> None:
        """Forget a turn that was admitted only to prepare its workspace. It counts towards no cap."""
        self._db.execute("DELETE FROM turns WHERE id = ?", (turn_id,))

    def set_waiting_for_owner(self, turn_id: str, is_waiting: bool) -> None:
        """Note whether a model's turn waits for a permission. Meanwhile it does not count as running at once."""
        self._db.execute("UPDATE turns SET kind = ? WHERE id = ?", ("waiting" if is_waiting else "model", turn_id))

    def end_turn(self, turn_id: str, cost_usd: float | None) -> None:
        self._db.execute("UPDATE turns SET ended = ?, cost = ? WHERE id = ?", (self._now, cost_usd or 0.0, turn_id))

    def is_mine_to_tell(self, trip: str, nick: str) -> bool:
        """Return whether this agent should tell the owner that a brake has tripped.

        True for the first agent that the trip stops, until that agent has told the owner.
        """
        self._db.execute("INSERT OR IGNORE INTO trips (name, teller, at) VALUES (?, ?, ?)", (trip, nick, self._now))
        return bool(self._db.execute("SELECT teller IS ? FROM trips WHERE name = ?", (nick, trip)).fetchone()[0])

    def mark_told(self, trip: str) -> None:
        self._db.execute("UPDATE trips SET teller = NULL WHERE name = ?", (trip,))

    def resumed_since(self, nick: str, epoch_seconds: float) -> bool:
        return resumed_at(self._db, nick) > epoch_seconds

    def _pause_brake(self, nick: str) -> Brake | None:
        if isinstance(saved := pauses.read_or_damage(self._root), Refusal):
            return Brake(saved.reason.rstrip("."), f"pauses {signature(self._root.pauses)}", BrakeScope.FLEET)
        paused = saved | self._copied_pauses()
        if FLEET in paused:
            return Brake("the owner paused the fleet; `qm resume` lifts that", scope=BrakeScope.FLEET)
        if nick in paused:
            return Brake(f"the owner paused it; `qm resume {nick}` lifts that")
        is_taken_over = takeover_lock(self._root, nick).holder()
        return (
            Brake("the owner has taken it over in a terminal; it goes on when that closes") if is_taken_over else None
        )

    def usage_limit_brake(self, inbox: Inbox) -> Brake | None:
        """Return the brake for a usage limit that has yet to reset, unless the owner has resumed the agent since."""
        limit = inbox.note(notes.USAGE_LIMIT)
        if not limit or self.resumed_since(inbox.nick, limit["since"]):
            return None
        is_over = datetime.fromisoformat(limit["until"]).timestamp() <= self._now
        return None if is_over else Brake(f"a usage limit, until {limit['until']}")

    def _limit_brake(self, limits: Limits, member: Member, uses_model: bool) -> Brake | None:
        return (
            self._caps.on_use(limits, member, uses_model)
            or self._check_brake(member)
            or self._caps.on_running_at_once(limits, member, uses_model)
        )

    def _workspace_brake(self, roster: Roster, member: Member, workspace: str) -> Brake | None:
        """Return the brake for another agent's turn in the same workspace, as just after a handover."""
        others = [nick for nick in workspace and self.running.at_work_in(workspace, roster) if nick != member.nick]
        return Brake(f"{others[0]} is still at work in its workspace; it starts when that ends") if others else None

    def _check_brake(self, member: Member) -> Brake | None:
        why = checked_folders.why_held(self._root, member)
        return Brake(why) if why else None
