"""Rule 8: open work always has a next mover, and `qm doctor` never finds nothing wrong while some has none."""

import re

from support import owner

from quartermaster.cli import doctor
from quartermaster.ledger.owner_inbox import list_needs
from simulation import cast
from simulation.part import Part
from simulation.record import require
from simulation.standing import PASSED, STUCK, reviewer_of, standing_of

_ENDED = ("accepted", "skipped", "failed", "declined", "cancelled")


class Movers(Part):
    """It judges every fleet. Where there are no real inboxes, open work is taken to be with its agent."""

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
        if not (stuck := self._without_a_mover()):
            return
        if self.rooms.are_healthy():
            verdict = "finds nothing wrong" if self._doctor_is_content() else "finds some problem"
            require("movers", False, f"{stuck[0]} has no next mover, and qm doctor {verdict}", stuck)
        elif (
            "runners" in self.fleet.chosen
            and self.rooms.vanished
            and not self.rooms.unreadable
            and not self.rooms.in_flight
        ):
            # The other faults of the rooms are in the overseer's connection, which the doctor does not use.
            self.check_doctor(stuck)

    def check_doctor(self, stuck):
        self.fleet.note("doctor asked")
        require("movers", not self._doctor_is_content(), f"qm doctor finds nothing wrong, with {stuck[0]} stuck", stuck)

    def _doctor_is_content(self):
        return self.fleet.run_command(doctor.doctor, None, may_crash=False)["ok"]

    def _without_a_mover(self):
        """Return the ids of open and held work, and of done work and goals' steps not yet accepted, that have none."""
        record = self.record
        ids = [work.id for work in record.open_work() if "runners" in self.fleet.chosen or self._children_of(work.id)]
        ids += record.waiting()
        done = [work.id for work in record.work.values() if work.outcome == "done" and reviewer_of(record, work.id)]
        # Work that fails or is cancelled has simply ended, unless something waits for it.
        unaccepted = [standing.id for id in done if (standing := standing_of(record, id)).stage not in _ENDED]
        goals = self.fleet.part("goals")
        unaccepted += [standing.id for plan in goals.running() for standing in goals.unfinished(plan)]
        proposals = sorted(goals.proposed - goals.started - goals.cancelled)
        if not (ids or unaccepted or proposals):
            return []
        with_owner = self.in_owners_inbox([*record.work, *record.held, *proposals])
        self.fleet.tally["unaccepted work had its mover sought"] += len(unaccepted)
        return [
            *(id for id in ids if not self._has_a_mover(id, with_owner)),
            *(id for id in unaccepted if not self._can_pass(id, with_owner)),
            *(id for id in proposals if id not in with_owner),
        ]

    def in_owners_inbox(self, ids):
        """Return those ids that an item names, or that fall under one item about a removed agent."""
        with self.fleet.overseer.ledger.reading():
            items = list_needs(self.fleet.overseer)
        named = {id for item in items for id in re.findall(r"\ba-\d+", f"{item.id} {item.command}")}
        # One item stands for all the steps of a goal that ended badly with nothing waiting for them.
        for plan in self.fleet.part("goals").running():
            if any((item.id, item.kind) == (plan.id, "stranded") for item in items):
                named |= {step.id for step in self.fleet.part("goals").unfinished(plan) if step.stage in STUCK}
        named |= {id for item in items if item.kind == "question" for id in re.findall(r"\bg-\d+", item.text)}
        removed = {item.agent for item in items if "remov" in f"{item.kind} {item.text}".lower()}
        return {id for id in ids if id in named or self._agent_of(id) in removed & self.record.removed.keys()}

    def _agent_of(self, id):
        """Return the agent of open or held work."""
        if work := self.record.work.get(id):
            return None if work.outcome else work.agent
        return self.record.address_of(self.record.held[id].name)[0] if id in self.record.waiting() else None

    def _children_of(self, id):
        return self.fleet.part("children").awaited_by(id)

    def _can_pass(self, id, with_owner):
        """Return whether work is accepted, or has a next mover who can get it there."""
        stage, latest, review = standing_of(self.record, id)
        if stage in PASSED or latest in with_owner:
            return True
        return stage in ("under way", "in review") and self._has_a_mover(review or latest, with_owner)

    def _has_a_mover(self, id, with_owner):
        """Return whether open or held work has one."""
        runners, agents, work = self.fleet.part("runners"), self.record.home_rooms, self.record.work.get(id)
        if id in with_owner:
            return True
        if not work:
            earlier = self.record.held[id].forerunners() if id in self.record.held else []
            pending = [other for other in earlier if standing_of(self.record, other).stage not in PASSED]
            return bool(pending) and all(self._can_pass(other, with_owner) for other in pending)
        for child in self._children_of(id):
            has_ended = child.id in self.record.work and standing_of(self.record, child.id).stage in (*PASSED, *STUCK)
            if has_ended or child.id not in self.record.work or not self._can_pass(child.id, with_owner):
                return False
        if not runners.is_on:
            return True
        if work.agent:
            return work.agent in agents and id in runners.side.open_threads(work.agent)
        return any(id in runners.side.open_offers(nick) for nick, room in agents.items() if room == work.room)
