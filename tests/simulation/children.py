"""`coop delegate`: a child opens on its parent's agent's word, is reported once, and is cancelled with its parent."""

import json

from simulation.part import Part
from simulation.record import OVERSEER, TEAM, require
from simulation.standing import PASSED, STUCK, standing_of

_MOST_LEVELS = 3


class Children(Part):
    STEPS = {"agent_delegates": 10, "owner_cancels_a_parent": 4}
    NEEDS = ("reviews", "chains")
    JOURNALLED = ("_awaited",)

    def __init__(self, fleet):
        super().__init__(fleet)
        self._awaited = {}  # By a parent's id, and then by key: the number of each wish that it has not heard back on.

    def agent_delegates(self):
        """Post the line of `coop delegate`, also for a helper or a parent that the command itself would refuse."""
        for _ in range(self.random.randint(1, 3)):
            if not (assigned := [work for work in self.record.open_work() if work.agent in self.record.home_rooms]):
                return
            work = self.random.choice([assigned[-1], self.random.choice(assigned)])
            nick = self.random.choice([work.agent] * 12 + list(self.record.home_rooms))
            helper = self.random.choice([*self.record.home_rooms] * 3 + [TEAM, "beekeep"])
            request = self.record.wish(helper, parent=work.id, plan=work.wish.plan)
            self.record.ever_held.add(work.id)
            self.rooms.say(
                work.room, nick, f"/delegation {json.dumps({'parent': work.id, 'to': helper, 'request': request})}"
            )
            if self.random.random() < 0.8:
                self.fleet.tick()

    def owner_cancels_a_parent(self):
        self.agent_delegates()
        if parents := [id for id, awaited in self._awaited.items() if awaited]:
            self.fleet.owner_does("cancel", id=self.random.choice(parents))

    def awaited_by(self, id):
        """Return the wishes that an assignment has delegated, and not heard back on."""
        return [self.record.wishes[number] for number in self._awaited.get(id, {}).values()]

    def event(self, kind, id, data):
        if kind == "delegated":
            self._awaited.setdefault(id, {})[data["key"]] = int(data["request"].partition("#")[2])
        elif kind == "child_reported":
            self._awaited.get(id, {}).pop(data["message"]["nonce"], None)
        elif kind == "closed" or data.get("why") == "owner" or data.get("was_taker"):
            self._awaited.pop(id, None)
        if kind == "closed" and data["outcome"] == "cancelled":
            named = data["message"]["text"].split()[1]
            self.fleet.tally["child cancelled with its parent"] += named in self.record.ancestors_of(id)

    def post(self, line):
        if line.nick != OVERSEER:
            return
        if line.verb == "request" and line.tag not in {*self.record.work, *self.record.derived}:
            if (wish := self.record.wish_in(line.text)).parent:
                self._check_opening(line, wish)
        elif line.verb == "child":
            number = self._awaited.get(line.tag, {}).get(line.nonce)
            require("children", number is not None, f"{line.tag} is woken for nothing that it waits for", line)
            child = self.record.wishes[number].id
            is_asked = child in self.record.work
            has_ended = is_asked and standing_of(self.record, child).stage in (*PASSED, *STUCK)
            require("children", has_ended or not is_asked, f"{child} is reported before it has ended", line)
            self.fleet.note("child reported" if is_asked else "child refused")
        elif line.verb == "chase" and not line.text.endswith(tuple(self.record.follow_ups.values())):
            is_the_owners = "words #" in line.text
            require("children", is_the_owners or not self.awaited_by(line.tag), "a parent is chased as it waits", line)

    def _check_opening(self, line, wish):
        is_awaited = any(awaited is wish for awaited in self.awaited_by(wish.parent))
        require("children", is_awaited, f"{wish.parent} does not wait for this child", line)
        above = [wish.parent, *self.record.ancestors_of(wish.parent)]
        require("children", len(above) <= _MOST_LEVELS, "a child is too deep", line)
        holders = {self.record.current(self.record.work[id].agent) for id in above if id in self.record.work}
        helpers = [line.to] if line.to else [nick for nick, room in self.record.home_rooms.items() if room == line.room]
        require("children", not holders & set(helpers), "a delegation goes round in a loop", line, holders)
        self.fleet.note("grandchild asked" if above[1:] else "child asked")

    def stepped(self):
        for work in self.record.open_work():
            cancelled = [id for id in self.record.ancestors_of(work.id) if self.record.outcome_of(id) == "cancelled"]
            is_redone = any(id in self.record.derived for id in (work.id, *self.record.ancestors_of(work.id)))
            require("children", is_redone or not cancelled, f"{work.id} outlives a cancel above it", cancelled)
