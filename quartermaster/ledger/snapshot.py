"""What code that only reads or decides is given: a home as it stands, with no way to post or to record."""

from collections.abc import Hashable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

from coop_substrate.formats.errors import Refusal
from coop_substrate.rooms.interface import Message
from coop_substrate.roster.members import Member, Roster
from quartermaster.home.config import Config
from quartermaster.ledger.assignments import LedgerReader

if TYPE_CHECKING:
    from coop_substrate.remote.problems import RoomProblem


class Snapshot(Hashable, Protocol):
    """The settings, the roster, the ledger and the time. An `Overseer` is one. Use it inside a transaction."""

    @property
    def config(self) -> Config: ...

    @property
    def roster(self) -> Roster: ...

    @property
    def ledger(self) -> LedgerReader: ...

    @property
    def coop_missing(self) -> Refusal | None:
        """Why there is no roster and no room to look at, as when an auditor has only the journal."""

    def now(self) -> datetime: ...

    def forebears(self, nick: str) -> list[str]:
        """Return the agents whose heir this one is, the founder first."""

    def room_of(self, member: Member) -> str:
        """Return the room in which an agent is asked: its home room, or the one on its service that has it."""

    def room_problems(self) -> "list[RoomProblem]":
        """Return the lasting problems of the remote rooms, as they were last seen."""

    def team_of(self, room: str) -> list[str] | None:
        """Return the nicks of the agents in a room. None if the room can't be read."""

    def is_unattended(self, member: Member) -> bool:
        """Return whether this agent has had a runner or a terminal of ours, and now has neither."""

    def overseer_lines(self) -> Iterator[Message]:
        """Yield all the overseer's lines in all the rooms that can be read."""
