"""Remember who is in each room, so that a host finds an agent's rooms without opening all the others."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from coop_substrate.rooms.folder import RoomFolder, list_rooms
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import signature


class Seating:
    """An index of the rooms' participants, by nick in lower case, for one thread that is told when a room changes.

    A new room and a lost seat are seen at once. A new seat in an old room is seen when that room is read again.
    """

    def __init__(self, root: Root) -> None:
        self._root = root
        self._listed_at: object = None  # The signature of the folder of rooms.
        self._read_at: dict[str, object] = {}  # The signature of each room's list of participants.
        self._participants: dict[str, set[str]] = defaultdict(set)
        self._rooms: dict[str, set[str]] = defaultdict(set)
        self._newcomers: set[str] = set()

    def rooms_of(self, nick: str) -> list[str]:
        """Return the names of the rooms that an agent is in, sorted."""
        self._relist()
        self._read_changed(self._rooms[nick.lower()])
        return sorted(self._rooms[nick.lower()])

    def participants(self, room: str) -> set[str]:
        return self._participants.get(room, set())

    def take_newcomers(self) -> set[str]:
        """Return those who have been found in a further room since the last call."""
        newcomers, self._newcomers = self._newcomers, set()
        return newcomers

    def read_again(self, rooms: set[str] | None = None) -> None:
        """Read the participants of these rooms, which may have changed. By default, check every room."""
        with suppress(OSError):  # `rooms_of` raises it for each agent.
            self._relist(anyway=rooms is None or not rooms <= self._read_at.keys())
        if rooms is None:
            self._read_changed(self._read_at)
        for room in self._read_at.keys() & (rooms or ()):
            self._read(room)

    def _relist(self, *, anyway: bool = False) -> None:
        if (current := signature(self._root.rooms)) and current == self._listed_at and not anyway:
            return
        names, self._listed_at = set(list_rooms(self._root)), current
        for room in self._read_at.keys() - names:
            self._seat(room, set())
            del self._read_at[room], self._participants[room]
        for room in names - self._read_at.keys():
            self._read(room)

    def _signature(self, room: str) -> object:
        return signature(RoomFolder(self._root, room).file("participants.txt"))

    def _read_changed(self, rooms: Iterable[str]) -> None:
        for room in [room for room in rooms if self._signature(room) != self._read_at[room]]:
            self._read(room)

    def _read(self, room: str) -> None:
        self._read_at[room] = self._signature(room)
        try:
            self._seat(room, {nick.lower() for nick in RoomFolder(self._root, room).participants()})
        except OSError:
            self._read_at[room] = "unreadable"  # No signature, so the next check tries it again.
            self._seat(room, set())

    def _seat(self, room: str, nicks: set[str]) -> None:
        before, self._participants[room] = self._participants[room], nicks
        for nick in before - nicks:
            self._rooms[nick].discard(room)
        for nick in nicks - before:
            self._rooms[nick].add(room)
            self._newcomers.add(nick)
