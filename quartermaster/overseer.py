"""The context that a tool or a tick works with: one home's settings, rooms, ledger and clock."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.formats.times import read_iso
from coop_substrate.rooms.bookmarks import Bookmarks
from coop_substrate.rooms.folder import list_rooms
from coop_substrate.rooms.history import history
from coop_substrate.rooms.interface import Message, Rooms
from coop_substrate.roster.generations import forebears
from coop_substrate.roster.members import Member, Roster, load_roster
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.runner.nick_lock import live_terminal, runner_holder
from coop_substrate.system import clock
from coop_substrate.system.files import signature
from quartermaster.fold import Activity
from quartermaster.home.config import Config
from quartermaster.home.paths import Home
from quartermaster.ledger.assignments import Ledger

if TYPE_CHECKING:
    from coop_substrate.remote.problems import RoomProblem


class Overseer:
    """An open home, for use by one thread at a time."""

    config: Config
    roster: Roster
    rooms: Rooms

    def __init__(self, home: Home, *, now: Callable[[], datetime] = clock.now, exclusive: bool = False) -> None:
        """Load the home's settings and open its journal. `exclusive` is as for `Journal`."""
        self.home = home
        self.now = now
        self._signatures: object = None
        self._nonblocking = False
        self.coop_missing: Refusal | None = None
        self.refresh()
        self.journal = home.open_journal(exclusive=exclusive)
        observers = () if self.coop_missing else (self._activity_of, self._takers_in)
        self.ledger = Ledger(self.journal, now, *observers)

    @property
    def bookmarks(self) -> Bookmarks:
        return Bookmarks(self.journal.db, self.config.owner)

    def refresh(self) -> bool:
        """Reload the settings if they have changed, and return whether they had.

        A Refusal leaves the old ones in force.
        """
        root = self.home.coop
        signatures = (signature(str(self.home.config)), signature(root.config), signature(root.key(OVERSEER)))
        if signatures == self._signatures:
            return False
        config = self.home.load_config()
        roster = load_roster(root) if signatures[1] else Roster(config.owner)
        if not same(roster.owner, config.owner):
            raise Refusal(
                "bad_config",
                f'The owner is "{config.owner}" in {self.home.config} but "{roster.owner}" in {root.config}.',
                command_hint=f"To change the owner: qm init --owner {config.owner}",
            )
        # An auditor may have been given the journal alone. It reads, and says that the rooms were not.
        absent = root.config if not signatures[1] else root.key(OVERSEER) if not signatures[2] else None
        self.coop_missing = (
            Refusal(
                "no_coop", f"{absent} is missing, so no room was read.", command_hint="Restore it, or run `qm init`."
            )
            if absent
            else None
        )
        self.config, self.roster, self._signatures = config, roster, signatures
        self._open_rooms()
        return True

    def set_nonblocking(self) -> None:
        """Stop waiting for slow services: from now on, leave a post queued. This is for a caller that retries."""
        self._nonblocking = True
        self._open_rooms()

    def _open_rooms(self) -> None:
        rooms = RoutedRooms(
            self.home.coop, self.roster, lambda: self.now().timestamp(), hurried=self._nonblocking, overseeing=True
        )
        self.rooms, self.far_agents = rooms, rooms.far_agents

    def room_of(self, member: Member) -> str:
        if not (account := self.far_agents().get(member.nick.lower())):
            return member.room
        from coop_substrate.remote.agent_rooms import room_of

        return room_of(self.home.coop, member, account)

    def room_problems(self) -> "list[RoomProblem]":
        if self.coop_missing or not os.path.exists(self.home.coop.remotes):
            return []
        from coop_substrate.remote.problems import find_problems

        return find_problems(self.home.coop, self.roster)

    def forebears(self, nick: str) -> list[str]:
        return forebears(self.home.coop, nick)

    def team_of(self, room: str) -> list[str] | None:
        try:
            return [member.nick for member in self.roster.among(self.rooms.describe(room).members)]
        except Refusal:
            return None

    def is_unattended(self, member: Member) -> bool:
        from coop_substrate.runner.terminal.attach import attachment

        root = self.home.coop
        return not (member.launched or live_terminal(root, member.nick)) and bool(
            attachment(root, member.nick) or os.path.exists(root.runner_inbox(member.nick))
        )

    def _takers_in(self, room: str) -> list[str]:
        """Return the agents in a room that could take its work: they are not paused, and something runs them."""
        from coop_substrate.runner.brakes import FLEET, paused_nicks

        try:
            paused = paused_nicks(self.home.coop)
        except Refusal:
            return []
        members = [self.roster.agent(nick) for nick in self.team_of(room) or ()]
        return [
            member.nick
            for member in members
            if not (member.heir or paused & {FLEET, member.nick.lower()})
            and (self.runner_is_live(member) if member.launched else not self.is_unattended(member))
        ]

    def _activity_of(self, nick: str) -> dict[str, Activity]:
        """Return the last tool activity of the agent's latest turn, for each assignment that it serves."""
        if not ((member := self.roster.find(nick)) and member.runs_a_cli):
            return {}
        from coop_substrate.runner.latest_turn import latest_turn

        if not ((turn := latest_turn(self.home.coop, nick)) and (at := read_iso(turn.status.active_at))):
            return {}
        return dict.fromkeys(turn.status.tags, Activity(at, turn.is_running))

    def overseer_lines(self) -> Iterator[Message]:
        rooms = RoutedRooms(self.home.coop, self.roster, as_stored=True)  # No service is waited for.
        for room in list_rooms(rooms.root):
            with suppress(Refusal):
                yield from (
                    line for line in history(rooms, room) if line.trust == "verified" and same(line.nick, OVERSEER)
                )

    def last_tick(self) -> datetime | None:
        with self.journal.reading():
            return read_iso(self.journal.mark("last_tick") or "")

    def runner_is_live(self, member: Member) -> bool:
        return runner_holder(self.home.coop, member.nick) is not None

    def close(self) -> None:
        self.journal.close()
