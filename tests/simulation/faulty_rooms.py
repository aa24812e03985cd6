"""Real rooms on disk, behind a connection that drops, delays and doubles what goes through it."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.membership.enrol import make_room
from coop_substrate.routing.rooms import RoutedRooms
from simulation.record import OVERSEER, OWNER, Line, require

_POST_FAULTS = ("post refused", "post dropped", "post delayed", "post doubled", "post stored but timed out")
_FAULT_RATE = 0.12


class LogCopy(NamedTuple):
    room: str
    content: bytes
    making: int
    lines_on_record: int


class FaultyRooms:
    """The `Rooms` protocol for the overseer, and the ways in which everybody else acts on the rooms."""

    def __init__(self, fleet):
        self._fleet, self._record, self._random = fleet, fleet.record, fleet.random
        self._root = fleet.home.coop
        self._stamp_at = fleet.now
        self._roster = self._real = None
        self.in_flight = []
        self.vanished, self.unreadable = set(), set()
        self.blind = False
        self.calm = False
        self.posts = []  # What the overseer has tried to post in this step.
        self.read_to_end, self.refused = set(), set()

    def take_up(self, roster):
        self._roster, self._real = roster, RoutedRooms(self._root, roster, lambda: self._stamp_at.timestamp())
        for member in roster.agents.values():
            if member.heir:
                self._record.enrolled(member.nick)

    def __getattr__(self, name):
        return getattr(self._real, name)

    def list(self):
        if self.blind:
            self.refused.add("*")
            raise Refusal("room_unreadable", "The rooms did not answer.")
        return self._real.list()

    def read(self, room, cursor):
        self._fleet.may_crash()
        try:
            if room in self.unreadable:
                raise Refusal("room_unreadable", f"The room {room} did not answer.")
            page = self._real.read(room, cursor)
        except Refusal:
            self.refused.add(room)
            raise
        self.read_to_end.add(room)
        for message in page.messages:
            for line in self._record.by_nonce.get((room, message.nick, message.nonce), ()):
                line.read_at.add(self._fleet.now)
        if page.messages and self._fault(["page doubled"]):
            return replace(page, messages=[*page.messages, *page.messages])
        return page

    def post(self, room, nick, text, nonce, *, asking=None):
        speaks_for = OWNER if self._fleet.owner_is_acting else OVERSEER
        require(6, nick in (OVERSEER, speaks_for), f"the overseer spoke as {nick}", text)
        self._fleet.may_crash()
        self.posts.append(line := Line(room, nick, text, nonce, self._fleet.now))
        self._fleet.judge_post(line)
        number = self.send(line)
        self._fleet.may_crash()
        return number

    def send(self, line):
        fault = self._fault(_POST_FAULTS)
        if fault == "post dropped":
            return self._lines_in(line.room) + 1
        if fault == "post delayed":
            self.in_flight.append((self._fleet.steps + self._random.randint(1, 8), line))
        if fault in ("post refused", "post delayed"):
            raise Refusal("busy", "Timed out.")
        number = self.store(line)
        if fault == "post doubled":
            self.copy_a_line(line.room, number)
        if fault == "post stored but timed out":
            raise Refusal("busy", "Timed out.")
        return number

    def land_what_is_due(self):
        due = [line for step, line in self.in_flight if step <= self._fleet.steps]
        self.in_flight = [entry for entry in self.in_flight if entry[0] > self._fleet.steps]
        for line in due:
            with suppress(Refusal):  # Its room has gone, or its speaker has retired.
                self.store(line)

    def say(self, room, nick, text, clock_is_off_by=timedelta()):
        """Somebody else's post. They don't try again."""
        nonce = f"{self._random.getrandbits(80):020x}"
        try:
            return self.send(Line(room, nick, text, nonce, self._fleet.now + clock_is_off_by))
        except Refusal:
            return None

    def append(self, room, raw):
        if room not in self.vanished:
            self._record.news += 1
            with open(self._log(room), "ab") as log:
                log.write(raw)

    def raw_lines(self, room):
        if room in self.vanished:
            return []
        with open(self._log(room), "rb") as log:
            return log.readlines()

    def copy_a_line(self, room, number=None):
        if lines := self.raw_lines(room):
            self.append(room, lines[number - 1] if number else self._random.choice(lines))

    def pick_up(self, room, nick):
        if room not in self.vanished:
            self._record.news += 1
            with open(os.path.join(self._root.rooms, room, f".read-{nick.lower()}"), "w") as receipt:
                receipt.write(str(self._lines_in(room)))

    def vanish(self, room):
        if room not in self.vanished:
            os.rename(os.path.join(self._root.rooms, room), self._away(room))
            self.vanished.add(room)

    def mend(self, room):
        self.unreadable.discard(room)
        if room in self.vanished:
            os.rename(self._away(room), os.path.join(self._root.rooms, room))
            self.vanished.remove(room)

    def forget(self, room):
        """A room that had vanished was made afresh by the product."""
        shutil.rmtree(self._away(room))
        self.vanished.remove(room)
        self._record.makings[room] += 1

    def is_sound(self, room):
        return room not in self.vanished and room not in self.unreadable

    def are_healthy(self):
        """Return whether every room can be read, and no post is still on its way."""
        return not (self.vanished or self.unreadable or self.in_flight)

    def copy_log(self, room):
        """Return a copy to rewind the room to, or None if the room is away."""
        if room in self.vanished:
            return None
        return LogCopy(room, b"".join(self.raw_lines(room)), self._record.makings[room], len(self._record.lines))

    def rewind(self, copy, *, in_place):
        """Put the copy back, over the same file or as a new one, unless its room has gone since."""
        if copy.room in self.vanished or copy.making != self._record.makings[copy.room]:
            return
        self._fleet.note("log rewound")
        path = self._log(copy.room)
        with open(path if in_place else f"{path}.new", "wb") as log:
            log.write(copy.content)
        os.replace(log.name, path)
        for line in self._record.lines[copy.lines_on_record :]:
            line.is_lost |= line.room == copy.room
        self._record.news += 1

    def holds(self, line):
        return self.is_sound(line.room) and self._record.still_stands(line)

    def reaches(self, nick, room):
        """An heir has no seat in a room that was away when it was made."""
        if not self.is_sound(room):
            return False
        with open(os.path.join(self._root.rooms, room, "participants.txt")) as seats:
            return not nick or nick in seats.read().split()

    def remake(self, room):
        self.mend(room)
        shutil.rmtree(os.path.join(self._root.rooms, room))
        make_room(self._root, self._roster, room)
        self._record.makings[room] += 1

    def store(self, line):
        self._stamp_at = line.stamped_at
        number = self._real.post(line.room, line.nick, line.text, line.nonce)
        self._record.stored(line)
        return number

    def _fault(self, kinds):
        if self.calm or self._random.random() >= _FAULT_RATE:
            return None
        return self._fleet.note(self._random.choice(kinds))

    def _lines_in(self, room):
        return len(self.raw_lines(room))

    def _log(self, room):
        return os.path.join(self._root.rooms, room, "chat-log.md")

    def _away(self, room):
        return self._fleet.home.path / f"away-{room}"
