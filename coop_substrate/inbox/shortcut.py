"""A room's *shortcut*: the lines that a new inbox must read, so that it can skip the finished work between them.

The overseer keeps it in the room's `.shortcut`, which no sandbox can write, and signs it. It is made from the lines
alone and holds only their places, so each line is still verified by its reader. An assignment is listed whole or not
at all. With no shortcut that fits the log, a new inbox reads every line.
"""

import hmac
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.inbox import finished_work
from coop_substrate.inbox.classify import COMMANDS_READ
from coop_substrate.inbox.finished_work import Place
from coop_substrate.inbox.id_set import IdSet
from coop_substrate.inbox.store import MOST_FYI
from coop_substrate.protocol.grammar import LAST_WORDS
from coop_substrate.protocol.records import CloseRecord, OpenWorkRecord
from coop_substrate.rooms import stamp
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.interface import Message, Page
from coop_substrate.rooms.local import FileRooms
from coop_substrate.roster.generations import forebears
from coop_substrate.system.files import read_plain
from coop_substrate.system.state_file import StateFormat

MOST_LINES = 50_000  # A shortcut that would list more is given up.
_MOST_BYTES = 16_000_000
_MOST_PAGES = 2  # At a time, so that a long room that has no shortcut yet holds up no other.
_RECENT = MOST_FYI + 10  # A copied line can pass for a recent one.
_NAME = ".shortcut"
_FORMAT = StateFormat(required={"shortcut": dict, "mac": str})


@dataclass
class Shortcut:
    """The lines of one room, up to `cursor`, that a new inbox must read."""

    cursor: str = ""
    skipped: dict[str, int] = field(default_factory=dict)  # The assignments left out, as the blocks of an `IdSet`.
    work: dict[str, list[Place]] = field(default_factory=dict)  # By assignment.
    others: list[Place] = field(default_factory=list)
    finished: list[str] = field(default_factory=list)  # Those of `work` that are listed only for being recent.
    # An agent's latest assignments, whose lines are its peers' FYIs. Also its latest with each verb, since a word of
    # its own shows that it has seen the talk before that.
    recent: dict[str, list[str]] = field(default_factory=dict)
    given_up: bool = False

    def places(self) -> list[Place]:
        return sorted({(line, start) for places in (self.others, *self.work.values()) for line, start in places})


def read(rooms: FileRooms, room: str) -> Shortcut | None:
    """Return a room's shortcut, if it has a genuine one that fits its log and lets a reader skip something."""
    with suppress(Refusal, OSError):
        if (shortcut := _load(rooms, room)) and shortcut.skipped:
            return shortcut
    return None


def update(rooms: FileRooms, room: str) -> None:
    """Extend a room's shortcut over its new lines. If that fails the old one stays, and only skips fewer lines."""
    with suppress(Refusal, OSError):
        shortcut = _load(rooms, room) or Shortcut()
        if shortcut.given_up:
            return
        for _ in range(_MOST_PAGES):
            page = rooms.read(room, shortcut.cursor or None)
            shortcut = Shortcut() if page.reset else shortcut
            _extend(shortcut, rooms, room, page)
            if not page.more:
                break
        if sum(map(len, (shortcut.others, *shortcut.work.values()))) > MOST_LINES:
            shortcut = Shortcut(shortcut.cursor, given_up=True)
        mac = _mac(rooms.root.secret_for_posting(OVERSEER), vars(shortcut))
        _FORMAT.write(RoomFolder(rooms.root, room).file(_NAME), {"shortcut": vars(shortcut), "mac": mac}, durable=False)


def _mac(secret: str, fields: object) -> str:
    """Sign a shortcut. The file's name stands where a stamp has its time, so neither can pass for the other."""
    return stamp.mac(secret, "", _NAME, "", OVERSEER, json.dumps(fields))


def _load(rooms: FileRooms, room: str) -> Shortcut | None:
    """Return the stored shortcut, unless it is missing, damaged, forged or for another log. Refuse a newer format."""
    path = RoomFolder(rooms.root, room).file(_NAME)
    try:
        stored = _FORMAT.parse(read_plain(path, _MOST_BYTES), path)
        if rooms.roster:  # Without one, as in a sandbox, the keys are out of reach and nothing is checked.
            macs = [_mac(secret, stored["shortcut"]) for secret in rooms.root.secrets_for_checking(OVERSEER)]
            if not any(hmac.compare_digest(mac, stored["mac"]) for mac in macs):
                return None
        shortcut = Shortcut(**stored["shortcut"])
        return shortcut if rooms.fits(room, shortcut.cursor) else None
    except (OSError, TypeError, ValueError):
        return None
    except Refusal as refusal:
        if refusal.code != "state_damaged":
            raise
        return None


def _extend(shortcut: Shortcut, rooms: FileRooms, room: str, page: Page) -> None:
    """List a page's lines, and then leave out the assignments that are finished and no longer recent."""
    _list_again(shortcut, rooms, room, page)
    finished, to_judge = set(shortcut.finished), set()
    lineage = cache(lambda nick: [*forebears(rooms.root, nick), nick][0].lower())
    for message in page.messages:
        tags, record = finished_work.assignments_of(message), finished_work.record_in(message)
        if isinstance(record, OpenWorkRecord) and message.proven:  # It ends the work that it does not list.
            tags = [*tags, *shortcut.work.keys() - finished]
        place = (message.line, page.starts[message.line])
        for tag in set(tags):
            shortcut.work.setdefault(tag, []).append(place)
            if isinstance(record, CloseRecord) or message.said.verb in LAST_WORDS or tag in finished:
                to_judge.add(tag)
        if not tags and message.said.command in ("", *COMMANDS_READ):
            shortcut.others.append(place)
        if tags and not record and finished_work.is_routine(rooms, message):
            agent = "".join(message.said.mentions[:1]) if same(message.nick, OVERSEER) else message.nick
            _note_recent(shortcut, lineage(agent) if agent else "", message)
    in_page = {message.line: message for message in page.messages}

    def messages_of(tag: str) -> Iterable[Message]:
        places = shortcut.work[tag]
        return [in_page[line] for line, _ in places] if places[0][0] in in_page else rooms.fetch_at(room, places)

    finished -= to_judge
    finished |= {tag for tag in to_judge if finished_work.is_finished(rooms, messages_of(tag))}
    for tag in finished.difference(*shortcut.recent.values()):
        del shortcut.work[tag]
        IdSet(shortcut.skipped).add([tag])
    shortcut.finished, shortcut.cursor = sorted(finished & shortcut.work.keys()), page.cursor


def _list_again(shortcut: Shortcut, rooms: FileRooms, room: str, page: Page) -> None:
    """Put back the assignments that were left out, and that a page returns to."""
    skipped = IdSet(shortcut.skipped)
    if tags := {tag for tag in finished_work.assignments_in(page) if tag in skipped}:
        skipped.discard(tags)
        shortcut.work |= finished_work.find_places(rooms, room, tags.__contains__, shortcut.cursor)


def _note_recent(shortcut: Shortcut, agent: str, message: Message) -> None:
    tag = message.said.tag
    shortcut.recent[agent] = [*(other for other in shortcut.recent.get(agent, ()) if other != tag), tag][-_RECENT:]
    shortcut.recent[f"{agent} {message.said.verb}"] = [tag]
