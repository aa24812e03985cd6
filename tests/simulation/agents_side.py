"""The product's own runners and inboxes, on the fleet's clock. No other module of the simulator touches them."""

from contextlib import contextmanager, suppress
from pathlib import Path

from coop_substrate.formats.errors import Refusal
from coop_substrate.inbox import Inbox
from coop_substrate.rooms.reply import reply_text, room_of_request
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.runner.nick_lock import take_nick
from coop_substrate.runner.replies import post_owed_messages
from coop_substrate.runner.runner import Runner
from simulation.record import Line


class Job:
    """Stands in for a job's live turn, which runs until the simulator or its runner ends it."""

    def __init__(self, id, stdin, folder):
        self.id, self.stdin, self._folder = id, stdin, Path(folder)
        self.exit_status, self.trouble, self.cause = None, "", ""

    def exit(self, status, stdout="", stderr=""):
        (self._folder / "stdout").write_text(stdout)
        (self._folder / "stderr").write_text(stderr)
        self.exit_status = status

    def stop(self, why, cause=""):
        if self.exit_status is None:
            self.trouble, self.cause = why, cause
            self.exit(-15)

    def join(self):
        """Return at once, since a stopped job has already ended."""

    def save_report(self):
        """Do nothing, since a program's result is read from its output."""

    def held_calls(self):
        return []

    def delivered(self):
        return []

    def steer(self, key, text):
        return False


class _RecordedRooms(RoutedRooms):
    def __init__(self, fleet):
        super().__init__(fleet.home.coop, fleet.overseer.roster, lambda: fleet.now.timestamp())
        self._fleet = fleet

    def post(self, room, nick, text, nonce, **conditions):
        number = super().post(room, nick, text, nonce, **conditions)
        self._fleet.trail.append(f"  {nick}'s runner posts in {room}: {text[:70]!r}")
        self._fleet.record.stored(Line(room, nick, text, nonce, self._fleet.now))
        return number

    def post_all(self, room, nick, posts):
        for text, nonce in posts:
            self.post(room, nick, text, nonce)


class AgentsSide:
    """A runner for each launched agent, and an inbox for each attached one."""

    def __init__(self, fleet, on_start):
        """`on_start` is called with the nick and the job, as each job starts."""
        self._fleet, self._root, self._on_start = fleet, fleet.home.coop, on_start
        self._runners, self._locks, self._jobs = {}, {}, {}

    def stand_ins(self):
        return {
            "coop_substrate.system.clock.now": lambda: self._fleet.now,
            "coop_substrate.runner.runner.LiveTurn": self._start_job,
            "coop_substrate.runner.runner.take_nick": self._take_nick,
        }

    def _start_job(self, root, member, launch, *, files, **_):
        job = self._jobs[member.nick] = Job(launch.env["COOP_TAG"], launch.stdin, files)
        self._on_start(member.nick, job)
        return job

    def _take_nick(self, root, nick, holder):
        self._locks[nick] = take_nick(root, nick, holder)
        return self._locks[nick]

    def running_jobs(self):
        return {nick: job for nick, job in self._jobs.items() if job.exit_status is None}

    def is_launched(self, nick):
        return self._fleet.overseer.roster.agent(nick).launched

    def catch_up(self, nick):
        """Step the agent's runner, starting it if need be, or do what an attached terminal's hook does."""
        self._fleet.record.news += 1
        if not self.is_launched(nick):
            with self._inbox(nick) as inbox, self._noting_refusal(nick):
                inbox.catch_up()
                post_owed_messages(inbox, self._fleet.overseer.roster.agent(nick))
            return
        roster = self._fleet.overseer.roster
        if nick not in self._runners:
            rooms = _RecordedRooms(self._fleet)
            self._runners[nick] = Runner(rooms, roster.agent(nick), holder="the simulator", wake=lambda: None)
        runner = self._runners[nick]
        runner.rooms.roster, runner.member = roster, roster.agent(nick)
        with self._noting_refusal(nick):
            runner.step()
        if self._fleet.overseer.refresh() and self._fleet.overseer.roster.agent(nick).heir:
            self.stop(nick)

    def stop(self, nick):
        """Stop the agent's runner as `qm down` does."""
        if runner := self._runners.pop(nick, None):
            runner.rooms.roster = self._fleet.overseer.roster
            with self._noting_refusal(nick):
                runner.close()
            self._fleet.overseer.refresh()
            self._fleet.record.news += 1

    @contextmanager
    def _noting_refusal(self, nick):
        """Carry on if a room is away, as the runner's next step tries again."""
        try:
            yield
        except Refusal as refusal:
            self._fleet.trail.append(f"  {nick}'s runner is refused: {refusal.reason}")

    def kill(self, nick):
        """End the agent's runner and its job as SIGKILL does, with no last step."""
        if self._runners.pop(nick, None):
            self._locks.pop(nick).release()
            self._jobs.pop(nick, None)

    def kill_all(self):
        for nick in list(self._runners):
            self.kill(nick)

    def reply(self, nick, id, status, body):
        """Post what `coop reply` would, in the room that it would choose."""
        with suppress(Refusal):
            if folder := room_of_request(self._root, nick, id):
                self._fleet.rooms.say(folder.name, nick, reply_text(id, status, body))

    def open_threads(self, nick):
        with self._inbox(nick) as inbox:
            return set(inbox.open_tags())

    def open_offers(self, nick):
        """Return the ids of its team's requests that the agent could still claim."""
        with self._inbox(nick) as inbox:
            inbox.catch_up()
            return {offer.tag for offer in inbox.open_offers()}

    @contextmanager
    def _inbox(self, nick):
        self._root.make_agent_run_dir(nick)
        path = self._root.runner_inbox(nick) if self.is_launched(nick) else self._root.terminal_inbox(nick)
        with Inbox.open(path, _RecordedRooms(self._fleet), nick) as inbox:
            yield inbox
