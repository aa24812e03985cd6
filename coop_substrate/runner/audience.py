"""Work out which agents have to read a room now that it has changed.

In a team's room they all do. In the lounge and the elders' room a line concerns only its speaker and those it mentions,
so the host reads it once on behalf of the rest. They pass over it at their next step, to the same effect.
"""

from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import POSTMAN, is_team_room
from coop_substrate.protocol.grammar import mentioned_in
from coop_substrate.rooms.interface import Message
from coop_substrate.routing.rooms import RoutedRooms


class Audience:
    """The host's own position in each room that is no team's."""

    def __init__(self, rooms: RoutedRooms) -> None:
        self._rooms = rooms
        self._cursors: dict[str, str] = {}

    def among(self, participants: set[str], room: str) -> set[str]:
        """Return the participants whom a room's new lines may concern: all of them, wherever there is doubt."""
        if is_team_room(room):
            return participants
        with suppress(Refusal):  # Each agent meets it too, and reports it.
            if (cursor := self._cursors.pop(room, None)) and (named := self._named_since(room, cursor)) is not None:
                return named & participants
            self._cursors[room] = self._rooms.cursor_near_end(room, 0)
        return participants

    def _named_since(self, room: str, cursor: str) -> set[str] | None:
        """Return who speaks or is mentioned past a cursor, and move on. None if the lines may concern others too."""
        page = self._rooms.read(room, cursor)
        if page.reset or page.more or any(map(self._may_concern_others, page.messages)):
            return None
        self._cursors[room] = page.cursor
        return {
            nick
            for line in page.messages
            for nick in (line.nick.lower(), *line.said.mentions, *mentioned_in(line.text))
        }

    def _may_concern_others(self, message: Message) -> bool:
        """Return whether it is the overseer's, whose orders name nobody, or is from or to what may be a forebear."""
        roster = self._rooms.roster
        assert roster is not None
        return not all(
            nick in (roster.owner.lower(), POSTMAN) or ((member := roster.find(nick)) and not member.heir)
            for nick in (message.nick.lower(), *message.said.mentions[:1])
        )
