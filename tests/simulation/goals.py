"""Goals: only the owner starts or cancels one, none of its steps is lost, and it is done only when all have passed."""

import json

from quartermaster.tools import registry
from simulation.part import Part
from simulation.record import OWNER, TEAM, Plan, require
from simulation.standing import PASSED, STUCK, standing_of


class Goals(Part):
    STEPS = {
        "owner_adds_a_goal": 6,
        "owner_starts_a_goal": 2,
        "owner_cancels_a_goal": 1.5,
        "goal_outlives_a_restore": 1.5,
    }
    NEEDS = ("reviews", "chains")
    JOURNALLED = ("proposed", "started", "cancelled")

    def __init__(self, fleet):
        super().__init__(fleet)
        self._plans, self._taken_up = [], set()
        self._to_close = []  # The work that was open when its goal was cancelled, in this step.
        self.proposed, self.started, self.cancelled = set(), set(), set()  # Ids of goals.

    def _plan(self, id):
        return next(plan for plan in self._plans if plan.id == id)

    def _draw_plan(self):
        """Return a random graph, and its TOML, in which a step may come before those that it waits for."""
        random, record, plan, tables = self.random, self.record, Plan(f"plan {len(self._plans)}"), []
        outside = [*(work.id for work in record.open_work()), *record.waiting()]
        for number in range(random.randint(1, 5)):
            name, reviewer = random.sample(list(record.home_rooms), 2)
            earlier = random.sample(range(number), min(number, random.choice([0, 1, 1, 1, 2, 3])))
            ids = [random.choice([outside[-1], *outside])] if outside and random.random() < 0.2 else []
            terms = {"reviewer": reviewer} if random.random() < 0.4 else {}
            terms |= {"check": "tests"} if "checks" in self.fleet.chosen and random.random() < 0.2 else {}
            name = TEAM if "reviewer" not in terms and random.random() < 0.15 else name
            request = record.wish(name, None, (*(plan.steps[index] for index in earlier), *ids), plan=plan, **terms)
            plan.steps.append(record.wish_in(request))
            after = [*(f"s{index}" for index in earlier), *ids]
            keys = {"name": f"s{number}", "agent": name, "request": request, "after": after, **terms}
            tables.append("\n".join(["[[step]]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]))
        random.shuffle(tables)
        self._plans.append(plan)
        return plan, "\n".join([f'title = "{plan.title}"', *tables])

    def owner_adds_a_goal(self):
        plan, text = self._draw_plan()
        plan.is_approved = self.random.random() < 0.75
        for _ in range(self.random.choice([1, 1, 2])):  # Importing again does not duplicate.
            self.fleet.owner_does("goal_add", text=text, name="plan.toml", yes=plan.is_approved, notify=False)

    def owner_starts_a_goal(self):
        if ids := sorted(self.proposed - self.started - self.cancelled):
            self._plan(id := self.random.choice(ids)).is_approved = True
            self.fleet.owner_does("goal_start", id=id)

    def owner_cancels_a_goal(self):
        if ids := sorted(self.proposed - self.cancelled):
            self.fleet.owner_does("goal_cancel", id=self.random.choice(ids))

    def goal_outlives_a_restore(self):
        self.fleet.judge_events()
        self.fleet.part("backups").owner_backs_up()
        if self.random.random() < 0.3:
            self.fleet.part("chains").owner_adds_a_link()
            self.fleet.judge_events()
        self.owner_adds_a_goal()
        self.fleet.part("reviews").work_moves_on()
        self.fleet.part("backups").owner_restores()

    def event(self, kind, id, data):
        if kind == "goal_proposed":
            plan = self._plans[int(data["title"].split()[1])]
            is_new = plan.id in (None, data["id"]) and all(
                other.id != data["id"] for other in self._plans if other is not plan
            )
            require("goals", is_new, f"{data['id']} and another goal share a plan or an id", plan)
            plan.id = data["id"]
            self.proposed.add(plan.id)
        elif kind == "deferred" and id not in self.record.derived:
            if (step := self.record.wish_in(data["request"])).plan:
                require("goals", step.id in (None, id), f"{step.id} was recorded again, as {id}", data)
                step.id = id
        elif kind == "goal_started":
            plan = self._plan(data["id"])
            require("goals", plan.is_approved, f"{plan.id} started without the owner's yes")
            self.fleet.note("goal taken up after a restore" if plan.has_started else "goal started")
            self._taken_up |= {plan.id} if plan.has_started else set()
            plan.has_started = True
            self.started.add(plan.id)
        elif kind == "goal_cancelled":
            said = (
                [(line.nick, line.text) for line in self.record.copies_of(data["message"])]
                if data.get("message")
                else []
            )
            is_declined = not data.get("message") and data["id"] not in self.started
            require(
                "goals", is_declined or (OWNER, f"/cancel {data['id']}") in said, "the owner never cancelled it", data
            )
            self.cancelled.add(data["id"])
            self._to_close += [work for work in self.record.open_work() if work.wish.goal == data["id"]]
        elif kind == "goal_ended":
            plan = self._plan(data["id"])
            has_ended = plan.id in self.cancelled if data["state"] == "cancelled" else not self.unfinished(plan)
            require("goals", has_ended, f"{plan.id} ended {data['state']} too soon", self.unfinished(plan))
            self.fleet.note(f"goal {data['state']}")
            plan.has_ended = True
        elif kind in ("closed", "dropped", "handed_over") and self.record.wish_for(id).plan:
            self.fleet.tally["goal's step cancelled"] += data["message"]["text"] == f"/cancel {id}"
            self.fleet.tally["goal's step passed to an heir"] += data.get("why") == "retirement"

    def unfinished(self, plan):
        """Return how each step stands that has not passed. A goal that had ended may have no record of some."""
        known = {*self.record.work, *self.record.held}
        ids = [step.id for step in plan.steps if step.id in known or not plan.has_ended]
        return [standing for id in ids if (standing := standing_of(self.record, id)).stage not in PASSED]

    def running(self):
        return [self._plan(id) for id in sorted(self.started - self.cancelled)]

    def post(self, line):
        if line.verb == "request" and line.tag not in self.record.work:
            if plan := self.record.wish_of(line.tag, line.text).plan:
                require("goals", plan.id in self.started, f"{plan.id} has not started, and is posted", line)
                require("goals", plan.id not in self.cancelled, f"{plan.id} is cancelled, and goes on", line)
                self.fleet.tally["goal's step asked by a restored journal"] += plan.id in self._taken_up

    def stepped(self):
        for work in self._to_close:
            require("goals", work.outcome, f"{work.wish.goal} is cancelled, and {work.id} is left over")
        self._to_close.clear()

    def restored(self):
        self._to_close.clear()

    def at_rest(self):
        if not (self._plans and self.rooms.are_healthy()):
            return
        states = {row["id"]: row["state"] for row in registry.read(self.fleet.overseer, "goal_list")["goals"]}
        for plan in self._plans:
            require("goals", plan.id in self.started or not plan.has_started, f"{plan.id} was lost", plan)
        for plan in self.running():
            lost = [step for step in plan.steps if not (step.id in self.record.held or step.id in self.record.work)]
            require("goals", plan.has_ended or not lost, f"a step of {plan.id} was lost", lost)
            stages = [standing.stage for standing in self.unfinished(plan)]
            due = ["needs_owner"] if {*stages} & {*STUCK} else ["running", "needs_owner"] if stages else ["done"]
            require("goals", states[plan.id] in due, f"{plan.id} is shown as {states[plan.id]}", self.unfinished(plan))
            require("goals", stages or plan.has_ended, f"{plan.id} is done, and its end is not on record")
        for id in [*self.record.waiting(), *(work.id for work in self.record.open_work())]:
            goal = self.record.wish_for(id).goal
            require("goals", goal not in self.cancelled, f"{goal} is cancelled, and {id} is left over")
