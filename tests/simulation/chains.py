"""Held work: it is posted once its forerunner is done, or on a follow-up, and never before."""

from support import owner

from simulation import cast
from simulation.part import Part
from simulation.record import OWNER, require


class Chains(Part):
    STEPS = {"owner_adds_a_link": 8, "owner_rules_on_held_work": 4}
    JOURNALLED = ("held", "dropped")

    def __init__(self, fleet):
        super().__init__(fleet)
        self.held, self.dropped = {}, set()  # Requests by id, and ids.

    def waiting(self):
        """Return the ids of the requests that are still held."""
        return [id for id in self.held if id not in self.record.work and id not in self.dropped]

    def owner_adds_a_link(self):
        if earlier := [*self.waiting(), *(work.id for work in self.record.open_work())]:
            cast.owner_delegates(self.fleet, after=self.random.choice(earlier))

    def owner_rules_on_held_work(self):
        if waiting := self.waiting():
            id = self.random.choice(waiting)
            if self.random.random() < 0.6:
                self.fleet.follow_up(id, "go ahead")
            else:
                self.fleet.act(lambda overseer: owner.cancel(overseer, id), as_owner=True)

    def event(self, kind, id, data):
        if kind == "deferred":
            self.held[id] = data["request"]
            require("chains", data["after"] == self.record.wish_in(data["request"]).after, "it waits for other work")
        elif kind == "dropped":
            said = [(line.nick, line.text) for line in self.record.copies_of(data["message"])]
            require("chains", (OWNER, f"/cancel {id}") in said, f"the owner never withdrew {id}", data)
            require("chains", id not in self.record.work, f"{id} was dropped after it was asked", data)
            self.dropped.add(id)

    def _ending_of(self, id):
        return "cancelled" if id in self.dropped and id not in self.record.work else self.record.outcome_of(id)

    def post(self, line):
        if (
            line.verb != "request"
            or line.tag in self.record.work
            or not (after := self.record.wish_in(line.text).after)
        ):
            return
        require("chains", line.tag not in self.dropped, "withdrawn work was posted", line)
        ending = self._ending_of(after)
        require("chains", ending, f"it was posted before {after} had ended", line)
        if ending == "done":
            require("chains", f"The result of {after}, " in line.text, f"it lacks the result of {after}", line)
        else:
            follow_up = self.record.follow_ups.get(line.tag)
            require("chains", follow_up and line.text.endswith(follow_up), f"{after} is taken for done", line)
            require("chains", "The result of" not in line.text, f"it does not say that {after} ended {ending}", line)

    def at_rest(self):
        for id in self.waiting():
            wish = self.record.wish_in(self.held[id])
            is_due = self._ending_of(wish.after) == "done" and self.rooms.reaches(*self.record.address_of(wish.name))
            require("chains", not is_due, f"{id} is still held, though {wish.after} is done")
