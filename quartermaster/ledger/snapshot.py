"""What code that only reads or decides is given: a home as it stands, with no way to post or to record."""

from datetime import datetime
from typing import Protocol

from coop_substrate.roster.members import Roster
from quartermaster.home.config import Config
from quartermaster.ledger.assignments import LedgerReader


class Snapshot(Protocol):
    """The settings, the roster, the ledger and the time. An `Overseer` is one. Use it inside a transaction."""

    @property
    def config(self) -> Config: ...

    @property
    def roster(self) -> Roster: ...

    @property
    def ledger(self) -> LedgerReader: ...

    def now(self) -> datetime: ...

    def forebears(self, nick: str) -> list[str]:
        """Return the agents whose heir this one is, the founder first."""

    def team_of(self, room: str) -> list[str] | None:
        """Return the nicks of the agents in a room. None if the room can't be read."""
