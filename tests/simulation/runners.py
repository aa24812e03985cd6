"""Real runners and inboxes: an agent's open threads are exactly its open assignments, and no job runs unasked."""

from copy import deepcopy

from support import owner

from quartermaster.cli import pause
from simulation import cast
from simulation.agents_side import AgentsSide
from simulation.part import Part
from simulation.record import OVERSEER, require


class Runners(Part):
    STEPS = {
        "owner_gives_a_job": 12,
        "runner_steps": 8,
        "job_acts": 14,
        "runner_is_interrupted": 3,
        "owner_pauses_or_resumes": 2,
        "owner_accepts_prose": 3,
        "both_sides_catch_up": 4,
    }
    JOURNALLED = ("_amendments",)

    def __init__(self, fleet):
        super().__init__(fleet)
        self.side = AgentsSide(fleet, self._job_starts)
        self._amendments = {}  # By id: the first line of the latest one.
        self._paused = set()
        self._starts = {}  # By (nick, id): how many lines there were when the job last started.
        self._interrupted = {}  # The same, for a job that died with its runner and has not been reported.
        self._before_tick = None
        self.forget_ticks()

    def stand_ins(self):
        return self.side.stand_ins() if self.is_on else {}

    def close(self):
        self.side.kill_all()

    def launched(self):
        return [nick for nick in self.record.home_rooms if self.side.is_launched(nick)]

    def owner_gives_a_job(self):
        if nicks := self.launched():
            check = "tests" if "checks" in self.fleet.chosen and self.random.random() < 0.4 else None
            cast.owner_delegates(self.fleet, name=self.random.choice(nicks), check=check)
            self.runner_steps()

    def runner_steps(self):
        for nick in self.launched():
            if self.random.random() < 0.7:
                self.side.catch_up(nick)

    def job_acts(self):
        if not (jobs := self.side.running_jobs()):
            self.runner_steps()
            return
        nick, job = self.random.choice(list(jobs.items()))
        match self.fleet.note(self.random.choice(["job printed", "job printed", "job failed", "job replied"])):
            case "job printed":
                job.exit(0, stdout=f"result {self.fleet.steps}\n")
            case "job failed":
                job.exit(1, stderr="no such file\n")
            case _:
                status = self.random.choice(["ack", "progress", "blocked", "blocked", "done", "failed", "declined"])
                self.side.reply(nick, job.id, status, f"word {self.fleet.steps}")
                if self.random.random() < 0.5:
                    job.exit(0)
        if self.random.random() < 0.7:
            self.side.catch_up(nick)

    def runner_is_interrupted(self):
        for nick in self.launched():
            self.random.choice([self.kill, self.kill, self.side.stop])(nick)

    def kill(self, nick):
        if job := self.side.running_jobs().get(nick):
            self.fleet.note("job interrupted")
            self._interrupted[nick, job.id] = len(self.record.lines)
        self.side.kill(nick)

    def owner_pauses_or_resumes(self):
        paused = [nick for nick in self.launched() if self._is_paused(nick)]
        if not (nicks := paused or self.launched()):
            return
        nick = self.random.choice(nicks)
        self._paused = {other for other in self._paused if self.record.current(other) != nick}
        if self.fleet.run_command(pause.resume if paused else pause.pause, nick)["ok"] and not paused:
            self._paused.add(nick)

    def _is_paused(self, nick):
        return nick in map(self.record.current, self._paused)

    def owner_accepts_prose(self):
        if assigned := [work for work in self.record.open_work() if work.agent]:
            work = self.random.choice(assigned)
            self.rooms.say(work.room, work.agent, f"[{work.id}] all finished")
            self.fleet.act(lambda overseer: owner.accept(overseer, work.id), as_owner=True)

    def both_sides_catch_up(self):
        self.fleet.rooms_return()
        self.fleet.lull()

    def agents_catch_up(self):
        for nick in list(self.record.home_rooms) if self.is_on else ():
            self.side.catch_up(nick)

    def forget_ticks(self):
        """Note that no tick has yet had the chance to put in the rooms what the ledger knows."""
        self._restated_work, self._restated_amendments, self._lines_at_tick = {}, {}, 0

    def restored(self):
        self.forget_ticks()
        self._paused.clear()  # A pause may go back with the journal.

    def event(self, kind, id, data):
        if kind == "amended":
            self._amendments[id] = data["message"]["text"].partition("amend: ")[2].partition("\n")[0]

    def ticking(self):
        if self.is_on:
            self.fleet.judge_events()
            work = deepcopy(self.record.work, {id(line): line for line in self.record.lines})
            self._before_tick = work, dict(self._amendments), len(self.record.lines)

    def ticked(self, result):
        if self.is_on and result["ok"] and not result["unreachable"] and self.rooms.are_healthy():
            work, self._restated_amendments, self._lines_at_tick = self._before_tick
            # After a restore, the tick itself may have read that some has changed hands.
            self._restated_work = {id: was for id, was in work.items() if was.agent == self.record.work[id].agent}

    def _job_starts(self, nick, job):
        self.fleet.note("job started")
        self.fleet.trail.append(f"  {nick} runs {job.id}")
        require("runners", not self._is_paused(nick), f"{nick} started {job.id} while it was paused")
        self._check_still_wanted(nick, job)
        self._check_asked_again(nick, job.id)
        self._starts[nick, job.id] = len(self.record.lines)
        self._interrupted.pop((nick, job.id), None)

    def started_since(self, lines):
        """Return the ids of the jobs that have started since the record had this many lines."""
        return {id for (_, id), lines_then in self._starts.items() if lines_then > lines}

    def allow_again(self, ids):
        self._starts = {key: lines_then for key, lines_then in self._starts.items() if key[1] not in ids}

    def _check_still_wanted(self, nick, job):
        if not ((work := self._restated_work.get(job.id)) and self.rooms.are_healthy()):
            return
        require("runners", not work.outcome, f"{nick} started {job.id}, which had been closed", work)
        if not any(line.verb in ("request", "declined") for line in self.record.said_on(job.id, self._lines_at_tick)):
            is_its = self.record.current(work.agent) in ("", nick)
            require("runners", is_its, f"{nick} started {job.id}, which had been given to another", work)
        amendment = self._restated_amendments.get(job.id, "")
        require("runners", amendment in job.stdin, f"{nick} started {job.id} without its amendment", job.stdin)

    def _check_asked_again(self, nick, id):
        for (agent, started), lines_then in self._starts.items():
            if (self.record.current(agent), started) == (nick, id):
                verbs = {line.verb for line in self.record.said_on(id, lines_then) if line.nick == OVERSEER}
                is_asked = verbs & {"request", "amend", "answer", "child"}
                require("runners", is_asked, f"{nick} ran {id} twice, with no new line from the overseer")

    def at_rest(self):
        if self.is_on and self.rooms.are_healthy():
            self.fleet.note("both sides compared")
            for nick in self.record.home_rooms:
                self._check_agreement(nick)
            self._check_interruptions_are_reported()

    def _check_agreement(self, nick):
        threads = self.side.open_threads(nick)
        own = [work for work in self.record.open_work() if work.agent == nick]
        assigned = {
            work.id for work in own if work.id in threads or self.rooms.reaches(nick, work.room)
        }  # Else, rule 8.
        for id in sorted(threads ^ assigned):
            where = "its inbox, but not in the ledger" if id in threads else "the ledger, but not in its inbox"
            evidence = [f"{line.room} <{line.nick}> {line.text[:70]}" for line in self.record.said_on(id)]
            require("runners", False, f"the sides disagree: {id} is open for {nick} in {where}", *evidence)

    def _check_interruptions_are_reported(self):
        for (nick, id), lines_then in self._interrupted.items():
            work, later = self.record.work.get(id), self.record.said_on(id, lines_then)
            is_waiting = work and work.agent == nick and not work.outcome and nick in self.record.home_rooms
            if is_waiting and id in self.side.open_threads(nick):
                is_reported = any(line.verb in ("stalled", "done", "request") for line in later)
                is_reported |= self.record.has_said_done_last(nick, id, lines_then)  # Then the check has it.
                require("runners", is_reported, f"{id} was interrupted, and never reported as stalled", work)
        self._interrupted.clear()
