"""Accidents, a small part each. Most are only steps: the oracles of `runners` and `movers` judge what follows."""

import shutil
from datetime import timedelta

from support import owner

from quartermaster.cli import agents, schedules
from quartermaster.tools import registry
from simulation import cast
from simulation.part import Part
from simulation.record import TEAM, require


class Accident(Part):
    NEEDS = ("runners",)

    @property
    def runners(self):
        return self.fleet.part("runners")

    def some_assignment(self, nicks=None):
        """Return open work of one of these agents, delegating some if there is none. None if that fails too."""
        nicks = list(self.record.home_rooms) if nicks is None else nicks
        if nicks and not any(work.agent in nicks for work in self.record.open_work()):
            cast.owner_delegates(self.fleet, name=self.random.choice(nicks))
            self.fleet.judge_events()
        return self.random.choice([work for work in self.record.open_work() if work.agent in nicks] or [None])

    def owner_does(self, action, *arguments):
        self.fleet.act(lambda overseer: action(overseer, *arguments), as_owner=True)
        self.fleet.judge_events()


class Strays(Accident):
    """A job says that it is done in another room than the one that it was asked in."""

    STEPS = {"job_says_done_elsewhere": 6}

    def job_says_done_elsewhere(self):
        for nick, job in self.runners.side.running_jobs().items():
            self.rooms.say("lounge", nick, f"[{job.id}] done: said in passing")


class Afterthoughts(Accident):
    """An agent goes on with work whose `done` still waits for its check."""

    STEPS = {"agent_takes_back_its_done": 10}
    NEEDS = ("runners", "checks")

    def agent_takes_back_its_done(self):
        cast.owner_delegates(self.fleet, check="tests")
        self.fleet.judge_events()
        if checked := [work for work in self.record.open_work() if work.has_check and work.agent]:
            work = self.random.choice(checked)
            for word in ("done: that is all", "progress: one more thing"):
                self.rooms.say(work.room, work.agent, f"[{work.id}] {word}")


class Acceptances(Accident):
    """A backup from before a judged close is restored, or the overseer crashes just after such a close."""

    STEPS = {"accepted_work_is_restored": 4}
    NEEDS = ("runners", "backups")

    def accepted_work_is_restored(self):
        if work := self.some_assignment():
            self.rooms.say(work.room, work.agent, f"[{work.id}] all finished")
            self.fleet.part("backups").owner_backs_up()
            self.owner_does(owner.accept, work.id)
            self.runners.agents_catch_up()
            self.fleet.part("backups").owner_restores()


class Cancellations(Accident):
    """A backup from before a cancel is restored, and the desk no longer holds the owner's word."""

    STEPS = {"cancelled_work_is_restored": 10}
    NEEDS = ("runners", "backups")

    def cancelled_work_is_restored(self):
        if work := self.some_assignment():
            self.fleet.part("backups").owner_backs_up()
            self.owner_does(owner.cancel, work.id)
            self.rooms.remake("desk")
            self.fleet.part("backups").owner_restores()


class Absences(Accident):
    """Work is reassigned while its room is away, so that its agent can't be told until the room returns."""

    STEPS = {"work_is_reassigned_from_a_missing_room": 4}

    def work_is_reassigned_from_a_missing_room(self):
        if work := self.some_assignment():
            self.rooms.vanish(work.room)
            self.owner_does(owner.reassign, work.id, self.random.choice(list(self.record.home_rooms)))


class Remakes(Accident):
    """A room is deleted and made again, with lines in it that only one side has read."""

    STEPS = {"cancel_goes_with_its_room": 4}

    def cancel_goes_with_its_room(self):
        if work := self.some_assignment():
            self.runners.agents_catch_up()
            self.owner_does(owner.cancel, work.id)
            self.rooms.remake(work.room)


class Successions(Accident):
    """An agent retires while its runner is down, with a job's result that it could not post."""

    STEPS = {"runner_dies_with_a_result_unposted": 8}
    NEEDS = ("runners", "heirs")

    def runner_dies_with_a_result_unposted(self):
        for nick, job in list(self.runners.side.running_jobs().items())[:1]:
            room = self.record.home_rooms[nick]
            self.rooms.say(room, nick, "/retire")
            self.rooms.vanish(room)
            job.exit(0, stdout="paid\n")
            self.runners.side.catch_up(nick)
            self.runners.kill(nick)
            self.rooms.mend(room)
            self.fleet.tick()


class Claims(Accident):
    """A team's request is cancelled after an agent has claimed it, and before the overseer has read the claim."""

    STEPS = {"cancel_crosses_a_claim": 8}

    def cancel_crosses_a_claim(self):
        cast.owner_delegates(self.fleet, name=TEAM)
        self.fleet.judge_events()
        team = [nick for nick, room in self.record.home_rooms.items() if room == TEAM]
        for work in [work for work in self.record.open_work() if not work.agent][-1:]:
            self.rooms.say(TEAM, self.random.choice(team), f"[{work.id}] claimed")
            self.rooms.unreadable.add(TEAM)
            self.owner_does(owner.cancel, work.id)
            self.rooms.mend(TEAM)


class Wipes(Accident):
    """`coop/run/` is deleted while no runner is up."""

    STEPS = {"run_folder_is_deleted": 4}

    def run_folder_is_deleted(self):
        for nick in self.runners.launched():
            self.runners.kill(nick)
        self.runners.side.kill_all()
        shutil.rmtree(self.fleet.home.coop.run_path(), ignore_errors=True)
        self.runners.forget_ticks()
        if self.random.random() < 0.5:
            self.fleet.tick()


class Rewinds(Accident):
    """A room's log is put back to an earlier copy, as git or an editor does. The room keeps its id."""

    STEPS = {"change_of_mind_is_rewound": 4, "log_is_copied_or_rewound": 3}

    def __init__(self, fleet):
        super().__init__(fleet)
        self._copy = None

    def change_of_mind_is_rewound(self):
        work = self.some_assignment(self.runners.launched())
        if not (work and (copy := self.rooms.copy_log(work.room))):
            return
        match self.random.randrange(3):
            case 0:
                self.owner_does(owner.cancel, work.id)
            case 1:
                self.owner_does(owner.reassign, work.id, self.random.choice(list(self.record.home_rooms)))
            case _:
                self.fleet.follow_up(work.id, f"but not part {self.fleet.steps}", amend=True)
        self._rewind(copy)
        self.fleet.tick()

    def log_is_copied_or_rewound(self):
        if self._copy:
            self._rewind(self._copy)
        else:
            self._copy = self.rooms.copy_log(self.random.choice(list(self.record.home_rooms.values())))

    def _rewind(self, copy):
        self.fleet.judge_events()
        self.rooms.rewind(copy, in_place=self.random.random() < 0.5)
        self.runners.forget_ticks()
        self._copy = None


class Rollbacks(Accident):
    """A backup is restored in a fleet whose clock is set back. Rule 2 holds that work never goes back to an agent."""

    STEPS = {"reassignment_is_restored": 4}
    NEEDS = ("backups",)

    def reassignment_is_restored(self):
        self.fleet.part("backups").owner_backs_up()
        if not (work := self.some_assignment()):
            return
        for _ in range(self.random.randint(1, 2)):
            self.fleet.now -= timedelta(minutes=self.random.choice([1, 60]))
            self.owner_does(owner.reassign, work.id, self.random.choice(list(self.record.home_rooms)))
        self.fleet.part("backups").owner_restores()

    def at_rest(self):
        for work in self.record.open_work() if self.is_on and self.rooms.are_healthy() else ():
            # The last request that a journal has followed, before the restore or after it.
            followed = [line for line in self.record.requests[work.id] if line.nonce in self.record.rightly_asked]
            if followed and followed[-1].to and self.record.still_stands(followed[-1]):
                is_its = self.record.current(work.agent) == self.record.current(followed[-1].to)
                is_newer = work.asked.order > followed[-1].order
                require("rollbacks", is_its or is_newer, f"{work.id} went back to an earlier agent", work, followed)


class Terms(Accident):
    """A check and a deadline that were given after a backup come back when it is restored."""

    STEPS = {"terms_are_restored": 4}
    NEEDS = ("backups",)

    def terms_are_restored(self):
        self.fleet.part("backups").owner_backs_up()
        cast.owner_delegates(self.fleet, check=self.random.choice(["tests", None]))
        self.fleet.judge_events()
        self.fleet.part("backups").owner_restores()

    def at_rest(self):
        if not (self.is_on and self.rooms.are_healthy()):
            return
        for row in registry.read(self.fleet.overseer, "assignments")["open"]:
            first = self.record.requests[row["id"]][0]
            if self.record.still_stands(first):
                wish = self.record.wish_of(row["id"], first.text)
                require("terms", row["check"] == wish.check, f"{row['id']} has lost its check", wish, row)
                require("terms", row["due_at"] or not wish.due, f"{row['id']} has lost its deadline", wish, row)


class Removals(Accident):
    """An agent is removed while it has work, deferred work or a schedule."""

    STEPS = {"owner_removes_an_agent": 3}

    def owner_removes_an_agent(self):
        if self.record.removed or not (work := self.some_assignment()):
            return
        nick = self.random.choice([work.agent, work.agent, *self.record.home_rooms])
        match self.random.randrange(3):
            case 0:
                cast.owner_delegates(self.fleet, name=nick, after=work.id)
            case 1:
                self.fleet.run_command(schedules.add, "0 */6 * * *", nick, self.record.wish(nick, repeats=True))
        self.runners.both_sides_catch_up()
        nick = self.record.current(nick)
        if self.fleet.run_command(agents.remove, nick, may_crash=False)["ok"]:
            self.fleet.note("agent removed")
            self.record.removed[nick] = self.record.home_rooms.pop(nick)
            self.fleet.may_change |= {"coop/coop.toml", "coop/mail", f"coop/homes/{nick.lower()}"}
            self.fleet.overseer.refresh()
            self.runners.side.stop(nick)
            self.fleet.judge_events()
            left, movers = (
                [work.id for work in self.record.open_work() if work.agent == nick],
                self.fleet.part("movers"),
            )
            if stuck := sorted(set(left) - movers.in_owners_inbox(left)):
                movers.check_doctor(stuck)
