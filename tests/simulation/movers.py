"""Rule 8: open work always has a next mover, and `qm doctor` never finds nothing wrong while some has none."""

import re

from support import owner

from quartermaster.cli import doctor
from quartermaster.ledger.owner_inbox import list_needs
from simulation import cast
from simulation.part import Part
from simulation.record import require


class Movers(Part):
    """It judges every fleet that has real inboxes."""

    STEPS = {"owner_cancels_a_forerunner": 3, "room_goes_before_it_is_read": 3}
    NEEDS = ("runners",)

    def owner_cancels_a_forerunner(self):
        if still_open := self.record.open_work():
            id = self.random.choice(still_open).id
            cast.owner_delegates(self.fleet, after=id)
            self.fleet.act(lambda overseer: owner.cancel(overseer, id), as_owner=True)

    def room_goes_before_it_is_read(self):
        cast.owner_delegates(self.fleet)
        self.fleet.judge_events()
        if still_open := self.record.open_work():
            self.rooms.vanish(still_open[-1].room)
            self.fleet.lull()

    def at_rest(self):
        if "runners" not in self.fleet.chosen or not (stuck := self._without_a_mover()):
            return
        if self.rooms.are_healthy():
            verdict = "finds nothing wrong" if self._doctor_is_content() else "finds some problem"
            require("movers", False, f"{stuck[0]} has no next mover, and qm doctor {verdict}", stuck)
        elif self.rooms.vanished and not self.rooms.unreadable and not self.rooms.in_flight:
            # The other faults of the rooms are in the overseer's connection, which the doctor does not use.
            self.check_doctor(stuck)

    def check_doctor(self, stuck):
        self.fleet.note("doctor asked")
        require("movers", not self._doctor_is_content(), f"qm doctor finds nothing wrong, with {stuck[0]} stuck", stuck)

    def _doctor_is_content(self):
        return self.fleet.run_command(doctor.doctor, None, may_crash=False)["ok"]

    def _without_a_mover(self):
        ids = [*(work.id for work in self.record.open_work()), *self.fleet.part("chains").waiting()]
        with_owner = self.in_owners_inbox(ids)
        return [id for id in ids if not self._has_a_mover(id, with_owner)]

    def in_owners_inbox(self, ids):
        """Return those ids that an item names, or that fall under one item about a removed agent."""
        with self.fleet.overseer.ledger.reading():
            items = list_needs(self.fleet.overseer)
        named = {id for item in items for id in re.findall(r"\ba-\d+", f"{item.id} {item.command}")}
        named |= {id for item in items if item.kind == "stranded" for id in re.findall(r"(a-\d+) \(", item.text)}
        removed = {item.agent for item in items if "remov" in f"{item.kind} {item.text}".lower()}
        return {id for id in ids if id in named or self._agent_of(id) in removed & self.record.removed.keys()}

    def _agent_of(self, id):
        if work := self.record.work.get(id):
            return work.agent
        return self.record.address_of(self._held_wish(id).name)[0]

    def _held_wish(self, id):
        return self.record.wish_in(self.fleet.part("chains").held[id])

    def _has_a_mover(self, id, with_owner):
        side, agents, work = self.fleet.part("runners").side, self.record.home_rooms, self.record.work.get(id)
        if work and work.outcome:
            return False
        if id in with_owner:
            return True
        if work and work.agent:
            return work.agent in agents and id in side.open_threads(work.agent)
        if work:
            return any(id in side.open_offers(nick) for nick, room in agents.items() if room == work.room)
        return id in self.fleet.part("chains").waiting() and self._has_a_mover(self._held_wish(id).after, with_owner)
