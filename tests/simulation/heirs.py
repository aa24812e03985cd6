"""Retirement: only on the agent's word or the owner's, to one heir, who gets all of the open work."""

import os
from types import SimpleNamespace

from simulation.part import Part
from simulation.record import OVERSEER, OWNER, POSTMAN, Line, require


class Heirs(Part):
    STEPS = {"somebody_asks_to_retire": 4}
    JOURNALLED = ("asked", "retired")

    def __init__(self, fleet):
        super().__init__(fleet)
        self.asked, self.retired = set(), set()

    def stand_ins(self):
        return {
            "coop_substrate.membership.succession.FileRooms": lambda *_, **__: SimpleNamespace(post=self._host_posts)
        }

    def somebody_asks_to_retire(self):
        nick, other = self.random.sample(list(self.record.home_rooms), 2)
        room = self.record.home_rooms[nick]
        match self.random.randrange(6):
            case 0:
                self.rooms.append(room, f"09:00 < {nick}> /retire\n".encode())
            case 1:
                self.rooms.say("lounge", other, f"/retired {nick} {other}")
            case 2 | 3:
                self.rooms.say(room, OWNER, f"@{nick} /retire")
            case _:
                self.rooms.say(room, nick, "/retire")

    def _meant_by(self, line):
        return line.text[1:].removesuffix(" /retire") if line.nick == OWNER else line.text == "/retire" and line.nick

    def _host_posts(self, room, nick, text, nonce):
        """The host writes straight to the files, so it meets crashes and no other fault."""
        record, (_, elder, heir) = self.record, text.split()
        require("heirs", elder in map(self._meant_by, record.lines), f"nobody asked {elder} to retire")
        is_new = heir not in record.heirs and heir not in record.home_rooms
        require("heirs", is_new or record.heirs.get(elder) == heir, f"the name {heir} was taken", record.heirs)
        require("heirs", record.heirs.get(elder, heir) == heir, f"{elder} has two heirs", heir, record.heirs)
        own = [f"coop/{folder}/{one.lower()}" for folder in ("homes", "mail") for one in (elder, heir)]
        self.fleet.may_change |= {"coop/coop.toml", "coop/mail", *own}
        self.fleet.may_crash()
        record.makings.setdefault(room, 0)
        self.rooms.store(Line(room, nick, text, nonce, self.fleet.now))
        record.heirs[elder] = heir
        self.fleet.may_crash()

    def event(self, kind, id, data):
        if kind in ("retirement_asked", "retired"):
            copies = self.record.copies_of(data["message"])
            require("heirs", copies, f"{kind} rests on a line that its speaker never posted", data)
        if kind == "retirement_asked":
            require("heirs", self._meant_by(copies[0]) == data["agent"], "that line retires another", data)
            self.asked.add(data["agent"])
        elif kind == "retired":
            is_true = copies[0].nick == POSTMAN and self.record.heirs.get(data["agent"]) == data["heir"]
            require("heirs", is_true and data["agent"] not in self.retired, "no such heir was made just now", data)
            self.retired.add(data["agent"])

    def post(self, line):
        if (line.nick, line.verb) == (OVERSEER, "request") and line.tag not in self.record.work:
            require("heirs", not line.to or line.to in self.record.home_rooms, "an elder was given work", line)

    def stepped(self):
        if "lounge" in self.rooms.vanished and os.path.exists(os.path.join(self.fleet.home.coop.rooms, "lounge")):
            self.rooms.forget("lounge")  # Seating an heir makes it again.

    def at_rest(self):
        unfinished = self.asked - self.retired - self.record.removed.keys()
        if (runners := self.fleet.part("runners")).is_on:
            # A runner retires its agent between jobs, once it has been able to read the order.
            unfinished -= set(runners.side.running_jobs() if self.rooms.are_healthy() else runners.launched())
        require("heirs", not unfinished, "a retirement was left unfinished", unfinished)
        for work in self.record.open_work():
            heir = self.record.current(work.agent)
            could_pass = self.rooms.reaches(heir, work.room) and work.id not in dict(self.record.orders)
            require("heirs", heir == work.agent or not could_pass, f"{work.id} was left with an elder", work)
