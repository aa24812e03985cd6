"""Schedules: a time asks once, missed times become one, and none is stacked on an open one."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from quartermaster.cli import schedules
from simulation.part import Part
from simulation.record import TEAM, require


@dataclass
class Schedule:
    request: str
    hours: int
    settled_to: datetime  # A tick that ran to its end has dealt with every time up to this.
    tried_to: datetime
    unsettled: list = field(default_factory=list)  # Ids asked for since.
    removed: bool = False

    def times(self, after, until):
        return max(0, int(until.timestamp() // (self.hours * 3_600) - after.timestamp() // (self.hours * 3_600)))


class Schedules(Part):
    STEPS = {"owner_schedules": 4, "hours_pass": 8}
    JOURNALLED = ("schedules", "intended", "pending")

    def __init__(self, fleet):
        super().__init__(fleet)
        self.schedules, self.intended, self.pending = {}, {}, set()
        self._tried = set()  # Requests that were sent, or were still open, at some point since the last tick.

    def owner_schedules(self):
        running = [id for id, one in self.schedules.items() if not one.removed]
        if len(running) > self.random.randrange(3):
            command, given = schedules.remove, [self.random.choice(running)]
        else:
            name = self.random.choice([*self.record.home_rooms, TEAM])
            cron = f"0 */{self.random.choice([2, 6, 12])} * * *"
            command, given = schedules.add, [cron, name, self.record.wish(name, repeats=True)]
        self.fleet.run_command(command, *given)

    def hours_pass(self):
        self.fleet.now += timedelta(minutes=self.random.choice([0, 50, 120]))
        self.fleet.tick()

    def _address_for(self, request):
        return self.record.address_of(self.record.wish_in(request).name)

    def _still_open(self, schedule):
        own = [id for id, request in self.intended.items() if request == schedule.request]
        return [id for id in own if id in self.pending or (id in self.record.work and not self.record.outcome_of(id))]

    def event(self, kind, id, data):
        now = self.fleet.now
        if id in self.record.derived:
            return
        if kind == "schedule_added":
            require("schedules", data["id"] not in self.schedules, f"{data['id']} was given out twice")
            self.schedules[data["id"]] = Schedule(data["request"], int(data["cron"].split()[1][2:]), now, now)
        elif kind == "schedule_removed":
            self.schedules[data["id"]].removed = True
        elif kind in ("opened", "undelivered"):
            self.pending.discard(id)
            # A restored journal knows a schedule's request again by its text, in the schedule's own room.
            if kind == "opened" and data["room"] == self._address_for(data["request"])[1]:
                self.intended.setdefault(id, data["request"])
            # It was passed on, and its terms name its schedule, unless the restore has lost that too.
            elif kind == "opened" and data.get("schedule") in self.schedules:
                schedule = self.schedules[data["schedule"]]
                is_its = self.record.wish_in(data["request"]) is self.record.wish_in(schedule.request)
                require("schedules", is_its, f"{id} was put down to a schedule that never asked it", schedule)
                self.intended.setdefault(id, schedule.request)
        elif kind == "intended" and self.record.wish_of(id, data["request"]).repeats:
            self._intended(id, self.schedules[data["schedule"]], data["request"])
            self.intended[id] = data["request"]
            self.pending.add(id)
        if kind in ("intended", "opened", "closed", "undelivered"):
            self._tried.add(self.intended.get(id))

    def _intended(self, id, schedule, request):
        require("schedules", request == schedule.request and not schedule.removed, f"no schedule asks {id}", schedule)
        require("schedules", not self._still_open(schedule), f"{id} is stacked on an open one", schedule)
        if id not in schedule.unsettled:
            schedule.unsettled.append(id)
        times = schedule.times(schedule.settled_to, self.fleet.now)
        require("schedules", len(schedule.unsettled) <= times, f"{id} was asked with no time due", schedule)

    def has_a_timer(self):
        return any(not one.removed for one in self.schedules.values())

    def ticked(self, result):
        now = self.fleet.now
        ran_through = result["ok"] and "(schedules)" not in [trouble["room"] for trouble in result["unreachable"]]
        for id, one in self.schedules.items():
            if ran_through and not one.removed:
                was_due = one.tried_to == one.settled_to and one.times(one.settled_to, now)
                address = self._address_for(one.request)
                excused = one.request in self._tried or self._still_open(one) or not self.rooms.reaches(*address)
                require("schedules", excused or not was_due, f"{id} let a time pass", one)
                if one.times(one.settled_to, now) or not one.unsettled:
                    one.settled_to, one.unsettled = max(one.settled_to, now), []
            one.tried_to = max(one.tried_to, now)
        self._tried.clear()
