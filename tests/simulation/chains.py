"""Held work: it is posted once its forerunners are accepted or the owner has waived that, and never before."""

from support import owner

from simulation import cast
from simulation.part import Part
from simulation.record import OWNER, require
from simulation.standing import PASSED, STUCK, standing_of, waits_for


class Chains(Part):
    STEPS = {"owner_adds_a_link": 8, "owner_rules_on_held_work": 4}

    def owner_adds_a_link(self):
        if earlier := [*self.record.waiting(), *(work.id for work in self.record.open_work())]:
            cast.owner_delegates(self.fleet, after=self.random.choice(earlier))

    def owner_rules_on_held_work(self):
        if waiting := self.record.waiting():
            id = self.random.choice(waiting)
            if self.random.random() < 0.6:
                self.fleet.follow_up(id, "go ahead")
            else:
                self.fleet.act(lambda overseer: owner.cancel(overseer, id), as_owner=True)

    def event(self, kind, id, data):
        if kind == "deferred":
            wish = self.record.held[id] = self.record.wish_of(id, data["request"])
            after = data.get("after_all") or [data.get("after")]
            require("chains", wish.plan or after == wish.forerunners(), "it waits for other work", data, wish)
        elif kind == "dropped":
            lines = [line for line in self.record.copies_of(data["message"]) if line.nick == OWNER]
            require("chains", lines and self._withdraws(lines[0], id), f"the owner never withdrew {id}", data)
            require("chains", id not in self.record.work, f"{id} was dropped after it was asked", data)
            self.record.dropped.add(id)
            self.fleet.tally["owner dropped what waited"] += lines[0].text.startswith("/dropped")

    def _withdraws(self, line, id):
        command, named, *_ = line.text.split()
        if command == "/dropped":
            return self.record.held[id].lines_before <= line.order and waits_for(self.record, id, named)
        return command == "/cancel" and named in (id, self.record.held[id].goal)

    def post(self, line):
        if line.verb != "request" or line.tag in self.record.work:
            return
        require("chains", line.tag not in self.record.dropped, "withdrawn work was posted", line)
        earlier = {id: standing_of(self.record, id) for id in self.record.wish_of(line.tag, line.text).forerunners()}
        if unaccepted := [id for id, standing in earlier.items() if standing.stage not in PASSED]:
            is_stuck = any(standing.stage in STUCK for standing in earlier.values())
            require("chains", is_stuck, f"it was posted before {unaccepted[0]} was accepted", line, earlier)
            follow_up = self.record.follow_ups.get(line.tag)
            is_waived = follow_up and line.text.endswith(follow_up)
            require("chains", is_waived, f"{unaccepted[0]} is taken for done", line, earlier)
            self.fleet.note("step started on the owner's word")
        elif earlier:
            self.fleet.note("step started after " + ("several" if len(earlier) > 1 else "one"))
        for id, (stage, latest, review) in earlier.items():
            has_result = f"\nThe result of {latest}, " in line.text
            require("chains", has_result or stage != "accepted", f"it lacks the result of {id}", line, earlier)
            require("chains", stage == "accepted" or not has_result, f"it does not say that {id} is {stage}", line)
            self.fleet.tally["step started after a skip"] += stage == "skipped"
            self.fleet.tally["step started after a review"] += stage == "accepted" and bool(review)
            self.fleet.tally["step started after a rework"] += stage == "accepted" and latest != id

    def at_rest(self):
        for id in self.record.waiting():
            wish = self.record.held[id]
            is_ready = all(standing_of(self.record, earlier).stage in PASSED for earlier in wish.forerunners())
            is_due = is_ready and self.rooms.reaches(*self.record.address_of(wish.name))
            require("chains", not is_due, f"{id} is still held, though all that it waits for is accepted", wish)
