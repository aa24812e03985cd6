"""Checks: a `done` closes checked work only if the check passed on it, or the owner accepted it."""

from collections import Counter
from types import SimpleNamespace

from coop_substrate.formats.errors import Refusal
from simulation import cast
from simulation.part import Part
from simulation.record import OWNER, require


class Checks(Part):
    STEPS = {"owner_names_a_check": 8, "agent_says_done": 12}
    JOURNALLED = ("last_done",)

    def __init__(self, fleet):
        super().__init__(fleet)
        self._closes = set()
        self.last_done = {}  # By id: the `done` that nothing has come after.
        self._passed, self._failures, self._sent_back = set(), Counter(), {}

    def stand_ins(self):
        return {"quartermaster.tick.checks.start": self._run}

    def owner_names_a_check(self):
        cast.owner_delegates(self.fleet, check="tests")

    def agent_says_done(self):
        if checked := [work for work in self.record.open_work() if work.has_check and work.agent]:
            work = self.random.choice(checked)
            self.rooms.say(work.room, work.agent, f"[{work.id}] done: try {self.fleet.steps}")
            if self.random.random() < 0.7:
                self.fleet.tick()

    def _run(self, root, member, launch, *, files):
        """In the place of the check's process. The agent may speak while it runs."""
        self.fleet.judge_events()
        self.fleet.may_crash()
        work = self.record.work[launch.env["COOP_TAG"]]
        is_due = work.has_check and member.nick == work.agent and not work.outcome
        require("checks", is_due, "a check was run that was not due", work)
        ending = self.fleet.note(self.random.choice(["check passed"] * 3 + ["check failed"] * 6 + ["check not run"]))
        if ending == "check not run":
            raise Refusal("io_error", "No such program.")
        if ending == "check passed":
            self._passed.add((work.id, launch.stdin))
        else:
            self._failures[work.id] += 1
        if not self.rooms.calm and self.random.random() < 0.2:
            self.rooms.say(work.room, work.agent, f"[{work.id}] {self.random.choice(['progress', 'done'])}: changed it")
        return SimpleNamespace(
            exit_status=int(ending == "check failed"),
            was_stopped=False,
            output_error=None,
            stop=lambda: None,
            join=lambda: None,
        )

    def event(self, kind, id, data):
        work = self.record.work.get(id)
        if not (work and work.has_check):
            return
        if kind == "closed":
            if (close := (id, data["message"].get("nonce"), data.get("judged_by"))) in self._closes:
                return  # A restored journal has recovered it, and it was judged when it first closed.
            self._closes.add(close)
        if kind == "closed" and data["outcome"] == "done" and data.get("judged_by") != OWNER:
            text = data["message"]["text"]
            require("checks", (id, text.partition("done: ")[2]) in self._passed, f"no check passed {id}", data)
            require("checks", self.last_done.get(id) == text, f"{id} changed since its check", data)
        elif kind == "closed" and data["outcome"] == "done":
            require("checks", self.fleet.owner_has_acted, f"the owner never accepted {id}", data)
        elif kind == "heard" and data.get("verb") == "done":
            self.last_done[id] = data["message"]["text"]
        elif (
            (kind == "heard" and data.get("verb"))
            or kind in ("amended", "answered", "released")
            or data.get("why") == "owner"
        ):
            self.last_done.pop(id, None)

    def post(self, line):
        if line.verb == "amend" and "the check tests failed" in line.text:
            work = self.record.work[line.tag]
            returns = self._sent_back.setdefault((work.id, work.changes, self.record.restores), set())
            returns.add(line.nonce)
            require("checks", len(returns) <= min(2, self._failures[work.id]), "it was sent back too often", line)
