"""Tell which of a room's lines belong to *finished* work, which leaves an inbox nothing but an ended thread.

An assignment is finished if it was asked once, only routine lines followed, and one of them closed it. Work that was
cancelled, handed over or restated is not, since an inbox may hold news of that for its agent.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from coop_substrate.formats.names import OVERSEER, POSTMAN, same
from coop_substrate.inbox.id_set import ID
from coop_substrate.protocol.grammar import CHILD, WORK, mentioned_in, replies_to, tags_in
from coop_substrate.protocol.lifecycle import State, Verb
from coop_substrate.protocol.records import CloseRecord, OpenWorkRecord, Record, TermsRecord, read_record
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.interface import Message, Page
from coop_substrate.rooms.local import FileRooms
from coop_substrate.rooms.parse import closing_stamp
from coop_substrate.rooms.reply import Request

Place = tuple[int, int]  # A line's number, and its offset in the log.


def record_in(message: Message) -> Record | None:
    """Return the record in a line that bears the overseer's name, proven or not."""
    return read_record(message.text) if same(message.nick, OVERSEER) else None


def assignments_of(message: Message) -> list[str]:
    """Return the ids of the assignments that a line belongs to."""
    if isinstance(record := record_in(message), OpenWorkRecord):
        tags = list(record.work)
    elif closing_stamp(message.text)[1]:  # A bridge's echo, which an inbox knows only by the line that it repeats.
        tags = tags_in(message.text)
    else:
        tags = [getattr(record, "id", message.said.tag)]
    return [tag for tag in tags if ID.fullmatch(tag)]


def assignments_in(page: Page) -> set[str]:
    return {tag for message in page.messages for tag in assignments_of(message)}


def find_places(
    rooms: FileRooms, room: str, is_wanted: Callable[[str], bool], before: str | None
) -> dict[str, list[Place]]:
    """Find the lines of the wanted assignments, up to a cursor or the end. This searches all of the log's bytes."""
    offsets, places = rooms.find_ids(room, is_wanted, before), defaultdict(list)
    for message in rooms.fetch_at(room, offsets.items()):
        for tag in filter(is_wanted, assignments_of(message)):
            places[tag].append((message.line, offsets[message.line]))
    return places


def is_routine(rooms: FileRooms, message: Message) -> bool:
    """Return whether a line on an assignment passes between the overseer and an agent, and concerns nobody else."""
    roster = rooms.roster
    if message.trust not in ("verified", "unchecked"):
        return False
    if record := record_in(message):
        return not (isinstance(record, OpenWorkRecord) or (isinstance(record, TermsRecord) and record.revision))
    if same(message.nick, OVERSEER):
        return message.said.verb in (*WORK, CHILD, "chase")
    if same(message.nick, POSTMAN) or (roster and same(message.nick, roster.owner)) or replies_to(message.text):
        return False
    return bool(message.said.tag) and not (roster and roster.among(mentioned_in(message.text)))


def is_finished(rooms: FileRooms, messages: Iterable[Message]) -> bool:
    """Return whether the assignment that has these lines, and no others, is finished."""
    request, terms, seen = None, {}, set()
    for message in messages:
        nick, said, record = message.nick.lower(), message.said, record_in(message)
        if not is_routine(rooms, message) or (nick, message.nonce) in seen:
            return False
        seen.add((nick, message.nonce))
        if isinstance(record, TermsRecord):
            terms[record.request] = record
        elif isinstance(record, CloseRecord) and request:
            request.take(nick, Verb.CLOSED, "", message.room)
        elif record:
            continue
        elif (nick, said.verb) == (OVERSEER, "request") and not request:
            its_terms = terms.get(message.nonce or "", TermsRecord(said.tag))
            request = Request(RoomFolder(rooms.root, message.room), message, its_terms)
        elif not request or request.state is State.CLOSED or said.verb == "request":
            return False
        else:
            request.take(nick, said.verb, said.body, message.room)
    return request is not None and request.state is State.CLOSED
