"""Tell who is in a turn, and in which folder, from the brakes' table of turns and the locks of those who take them.

A turn in a project counts from the moment that its workspace begins to be prepared.
"""

import os
import sqlite3

from coop_substrate.roster.members import Member, Roster
from coop_substrate.roster.paths import Root
from coop_substrate.runner import checked_folders, conversation
from coop_substrate.runner.nick_lock import live_terminal, runner_holder
from coop_substrate.runner.takeover import takeover_lock
from coop_substrate.runner.terminal_session import TerminalSession
from coop_substrate.system import clock
from coop_substrate.system.files import Lock
from coop_substrate.system.state_db import transaction
from coop_substrate.workspaces import worktrees

MESH_PREFIX = "mesh "  # Begins the id of a turn in the mesh.
_WAKING_SECONDS = 5  # How long a terminal may take to show that it has been woken.


def mesh_folder(root: Root, nick: str) -> str:
    return root.agent_run_path(nick, "mesh")


def mesh_lock(root: Root, nick: str) -> Lock:
    """Return the lock that is held for the length of the agent's turn in the mesh."""
    return Lock(os.path.join(mesh_folder(root, nick), "turn.lock"))


class RunningTurns:
    """The turns that are under way. `Brakes.running` is one of these."""

    def __init__(self, db: sqlite3.Connection, root: Root) -> None:
        self._db = db
        self._root = root

    def ids(self) -> set[str]:
        """Return the ids of the turns that are running, or are being admitted just now."""
        with transaction(self._db):
            unended = self._db.execute("SELECT id, nick, started FROM turns WHERE ended IS NULL").fetchall()
        return {
            turn_id
            for turn_id, nick, started in unended
            if self.is_running(turn_id, nick) or self._terminal_is_busy(nick, started)
        }

    def of_runner(self, nick: str) -> str | None:
        """Return the id of the turn that the agent's runner has under way. One being admitted just now counts."""
        with transaction(self._db):
            return next((id for id in self.of_agent(nick.lower()) if not id.startswith(MESH_PREFIX)), None)

    def of_agent(self, nick: str) -> list[str]:
        """Return the ids of a launched agent's running turns, in the mesh too. `nick` is in lower case."""
        query = "SELECT id FROM turns WHERE nick = ? AND ended IS NULL AND kind != 'attached'"
        unended = self._db.execute(query, (nick,)).fetchall()
        return [turn_id for (turn_id,) in unended if self.is_running(turn_id, nick)]

    def is_running(self, turn_id: str, nick: str) -> bool:
        """Check by its lock whether a turn is still running. One with no recorded end may have been cut off."""
        in_mesh = turn_id.startswith(MESH_PREFIX)
        return (mesh_lock(self._root, nick).holder() if in_mesh else runner_holder(self._root, nick)) is not None

    def at_work_in(self, folder: str, roster: Roster) -> list[str]:
        """Return the agents that are in a turn in the folder with this real path, or are preparing it for one.

        One that is blocked in `qm wait` is left out.
        """
        unended = self._db.execute("SELECT nick, max(started), workspace FROM turns WHERE ended IS NULL GROUP BY nick")
        turns = {nick: (started, workspace) for nick, started, workspace in unended}
        preparing = self._lock_holder(folder)  # An attached agent's preparation is not among the turns.
        return [
            member.nick
            for nick, member in roster.agents.items()
            if member.nick == preparing
            or (
                folder in self._folders_in_use(roster, member, *turns.get(nick, (0, "")))
                and not checked_folders.waiting_lock(self._root, nick).holder()
            )
        ]

    def _lock_holder(self, folder: str) -> str:
        """Return the name of whoever has the lock of the workspace in this folder, or ""."""
        for workspace in worktrees.existing(self._root):
            if workspace.name == os.path.basename(folder) and os.path.realpath(workspace.folder(self._root)) == folder:
                return holder[1] if (holder := worktrees.lock(self._root, workspace).holder()) else ""
        return ""

    def _folders_in_use(self, roster: Roster, member: Member, woken_at: float, workspace: str) -> list[str]:
        root, nick = self._root, member.nick.lower()
        if not member.launched:  # A terminal stays in its own folder, and reaches a workspace from there.
            is_busy = self._terminal_is_busy(nick, woken_at)
            return list(filter(None, [checked_folders.working_folder(root, member), workspace])) if is_busy else []
        if woken_at and self.of_agent(nick):
            return [workspace or checked_folders.working_folder(root, member)]
        if takeover_lock(root, nick).holder():
            return [checked_folders.working_folder(root, conversation.latest(root, roster, member).member)]
        return []

    def _terminal_is_busy(self, nick: str, woken_at: float) -> bool:
        """Return whether an open terminal is in a turn, the owner's or ours, or was woken too lately to show it."""
        if not (terminal := live_terminal(self._root, nick)):
            return False
        just_woken = abs(clock.now().timestamp() - woken_at) < _WAKING_SECONDS
        return just_woken or TerminalSession(self._root, nick, terminal.session).activity() != "idle"
