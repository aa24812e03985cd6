"""One launched agent's runner: read its rooms, run one turn at a time, and post what came of it.

`step` never waits for the program. The turn is on record before the program starts and until its
outcome is posted, so a runner that finds a turn it did not start knows that it was cut off.

A turn in a project is admitted twice: first to prepare its workspace, and then to run. Its lines stay waiting in
between, and no turn is on record, so a preparation that is cut off is simply begun again.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import chain
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.times import iso
from coop_substrate.inbox import RESTATEMENT_RETRY_SECONDS, TAKEN, WAKES, Inbox, InboxLine, notes
from coop_substrate.inbox.project_work import ProjectWork
from coop_substrate.mail import commits
from coop_substrate.protocol.grammar import ParsedLine
from coop_substrate.protocol.records import InterruptRecord
from coop_substrate.rooms import crossing, presence
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.members import Member
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.runner import claims, conversation, held_calls, replies, retirement, timers, turn_record
from coop_substrate.runner.brakes import Brake, Brakes
from coop_substrate.runner.nick_lock import take_nick
from coop_substrate.runner.preparation import Preparation, in_workspace
from coop_substrate.runner.steering import Steering
from coop_substrate.runtimes import activity
from coop_substrate.runtimes.live_turn import LiveTurn
from coop_substrate.runtimes.registry import expected_obstacle, runtime_for
from coop_substrate.runtimes.runtime import (
    CANCELLED,
    CANNOT_START,
    INTERRUPTED,
    PARTLY_DONE,
    AgentPost,
    Runtime,
    Turn,
)
from coop_substrate.system import clock
from coop_substrate.system.process import clear_output, describe_exit

log = logging.getLogger("coop")

BRAKE_RETRY_SECONDS = 1.0
LONG_PREPARATION_SECONDS = 15.0  # After this its work is `held`, so that it is not chased.
# How long an agent whose turn broke down leaves unaddressed lines to its peers.
FAILURE_COOLDOWN = timedelta(minutes=5)


class _Running(NamedTuple):
    """A turn that this runner has started, and has yet to conclude."""

    live: LiveTurn
    held_calls: held_calls.HeldCalls
    steering: Steering
    given: set[str]  # The places of the lines that it began with.


class Runner:
    """The owner of one launched agent's nick, which starts its turns and posts their outcomes."""

    def __init__(self, rooms: RoutedRooms, member: Member, *, holder: str, wake: Callable[[], None]) -> None:
        """Take the agent's nick, or refuse if it is in use. `wake` is called, from any thread, on news of a turn."""
        self.rooms = rooms
        self.member = member
        self.can_wait = True  # Whether a turn may wait for the owner's permission.
        self.unreadable: dict[str, Refusal] = {}
        self._root = rooms.root
        self._wake = wake
        self._running: _Running | None = None
        self._preparation: Preparation | None = None
        self._stopping = False
        self._brake: Brake | None = None
        self._present_in: list[str] = []
        self._known_lost: set[str] = set()
        self._claiming: tuple[str, int] | None = None
        self._lock = take_nick(self._root, member.nick, holder)

    @property
    def busy(self) -> bool:
        return bool(self._running or self._preparation)

    def step(self) -> float | None:
        """Do all that can be done now. Returns the seconds after which to step again even with no news.

        After a Refusal or OSError nothing is lost; call it again later.
        """
        with Inbox.open(self._root.runner_inbox(self.member.nick), self.rooms, self.member.nick) as inbox:
            self.unreadable = inbox.unreadable
            try:
                return self._step(inbox)
            finally:
                self._present_in = inbox.room_names
                self.show_presence()

    def show_presence(self) -> None:
        status = "busy" if self.busy else "idle"
        presence.show_racing(self._root, self.member.nick, status, self._present_in, self._claiming)

    def stop(self) -> None:
        """Take no more work, and begin ending the running turn."""
        self._stopping = True
        if self._preparation:
            self._preparation.stop()
        if self._running:
            self._running.live.stop(f"interrupted: the runner was stopped during this job. {PARTLY_DONE}")

    def close(self) -> None:
        """Stop, report a turn that this cut short, and give up the nick."""
        self.stop()
        try:
            if under_way := self._running.live if self._running else self._preparation:
                under_way.join()
                self.step()
        finally:
            self._lock.release()

    def _step(self, inbox: Inbox) -> float | None:
        has_started = False  # A step starts one program at most, so that a queue of quick jobs holds up nobody.
        while True:
            self._claiming = None
            inbox.catch_up()
            replies.post_owed_messages(inbox, self.member)
            runtime = runtime_for(self._root, self.member)
            passed_over = [line for line in inbox.waiting_besides_work() if not runtime.takes(line)]
            with suppress(Refusal):  # A room that can't be posted in must not hold up the agent's work.
                replies.tell_to_delegate(inbox, self.member, passed_over)
            inbox.mark(passed_over, TAKEN)
            if self._preparation and not self._preparation.is_over:
                return self._while_preparing(inbox, self._preparation)
            prepared = self._end_preparation(inbox)
            turn = turn_record.load(inbox) or self._recover_turn(inbox)
            if turn and self._running and (has_started or self._running.live.exit_status is None):
                return self._while_running(inbox, turn, self._running)
            if turn:
                self._finish(inbox, turn)
                continue
            if cut_off := turn_record.cut_off_unreported(inbox):  # The next pass finds this turn, and reports it.
                now, kind = clock.now().timestamp(), self.member.runtime
                turn_record.save(inbox, Turn(new_nonce(), cut_off, [], inbox.last_seq(), now, kind))
                clear_output(self._root.agent_run_path(self.member.nick))
                continue
            if self.member.heir:
                retirement.release_work(inbox)
            alarm = timers.fire_due_timers(inbox, self.member)
            staying = not (self._stopping or self.member.heir or inbox.note(notes.RETIRE))
            race = claims.race(
                inbox, self.member, takes_more=staying, is_fit=partial(self._can_take_work, inbox, runtime)
            )
            if retirement.retire_if_asked(inbox, self.member):
                log.info("%s has retired.", self.member.nick)
                return 0.0  # Its settings have changed, and the next step has the new ones.
            self._log_lost_lines(inbox)
            ready = inbox.ready() if runtime.uses_model else inbox.ready(most=1)  # A program takes one job a turn.
            self._claiming, waiting = race.claiming, [line for line in ready if runtime.takes(line)]
            if self._stopping:
                replies.release_holds(inbox, self.member, "it no longer waits its turn, but its runner has stopped")
            else:
                replies.report_held_work(inbox, self.member)
            if self._stopping or not any(line.waiting == WAKES for line in waiting):
                if inbox.awaiting_restatement and (inbox.waiting() or inbox.offers()):
                    race.look_again(RESTATEMENT_RETRY_SECONDS)
                if alarm:
                    race.look_again((alarm - clock.now()).total_seconds())
                return race.again_in_seconds
            if not (has_started := self._start(inbox, runtime, waiting, prepared)):
                return BRAKE_RETRY_SECONDS

    def _recover_turn(self, inbox: Inbox) -> Turn | None:
        """Return the turn that only the spare copy shows. If it is still ours, put it back in the rebuilt inbox."""
        turn = turn_record.load_spare(self._root, self.member.nick)
        if turn and (running := self._running):
            lines = chain(inbox.waiting_on([""]), *(thread.lines for thread in inbox.threads(turn.tags)))
            if not (given := [line for line in lines if line.place in running.given]):
                return turn  # Its room can't be read yet.
            turn.taken = [line.seq for line in given if line.waiting]
            turn.after_seq = max(line.seq for line in given)
            with inbox.transaction():
                inbox.mark(given, TAKEN)  # Else they pass for news, and the job runs again.
                turn_record.save(inbox, turn)
        return turn

    def _log_lost_lines(self, inbox: Inbox) -> None:
        for room in sorted(inbox.awaiting_restatement.keys() - self._known_lost):
            log.warning("The room %s has lost lines. Its work waits until the overseer's next tick restates it.", room)
        self._known_lost = set(inbox.awaiting_restatement)

    def _can_take_work(self, inbox: Inbox, runtime: Runtime) -> bool:
        """Return whether the agent could start a turn now. If not, its claim would keep a line from a fit peer."""
        assert self.rooms.roster is not None
        if runtime.obstacle() and expected_obstacle(self._root, self.rooms.roster, self.member):
            return False  # It could start neither in its own folder nor in its project.
        if (inbox.note(notes.AILING_UNTIL) or "") > iso(clock.now()):
            return False
        with Brakes.open(self._root) as brakes:
            if brakes.usage_limit_brake(inbox):
                return False
            return not brakes.is_at_a_cap(self.rooms.roster.brakes, self.member, uses_model=runtime.uses_model)

    def _start(self, inbox: Inbox, runtime: Runtime, waiting: list[InboxLine], prepared: Preparation | None) -> bool:
        """Start a turn on the waiting lines, or first prepare its workspace. Returns False if a brake delays it."""
        lines, tags = runtime.choose(inbox, waiting)
        member, obstacle, work = self.member, "", ProjectWork(inbox).served_by(lines)
        try:
            member = in_workspace(inbox, member, work)
        except Refusal as refusal:
            obstacle = refusal.reason
        now = clock.now().timestamp()
        turn = Turn(new_nonce(), tags, [line.seq for line in lines], inbox.last_seq(), now, member.runtime)
        turn.project_work, turn.conversation = work, notes.conversation_name(member.workspace)
        if prepared and prepared.member == member:
            obstacle = prepared.trouble
        if needs_preparing := member.workspace and not (prepared and prepared.member == member):
            inbox.set_note(notes.PREPARING, notes.Preparing(turn=turn.id, tag=work))
        with Brakes.open(self._root) as brakes:
            brake = brakes.admit(inbox, member, turn, lines, uses_model=runtime.uses_model)
        if brake and brake != self._brake:
            log.info("%s is held: %s.", member.nick, brake.why)
        self._brake = brake
        if brake:
            self._end_preparation(inbox)
            delayed = [line.tag for line in inbox.ready() if runtime.takes(line)]
            replies.report_brake(inbox, member, brake, [*tags, *delayed])
        elif needs_preparing:
            self._preparation = Preparation(self._root, member, tag=work, turn_id=turn.id, wake=self._wake)
        else:
            self._launch(inbox, member, turn, lines, obstacle)
        return not brake

    def _launch(self, inbox: Inbox, member: Member, turn: Turn, lines: list[InboxLine], obstacle: str) -> None:
        """Put an admitted turn on record, and start its program unless there is an obstacle."""
        runtime, files = runtime_for(self._root, member), self._root.agent_run_path(member.nick)
        conversation.reset_if_asked(inbox)
        threads = inbox.threads(turn.tags)
        if not all(line.whole for thread in threads for line in thread.lines if line.nick == OVERSEER):
            obstacle = "the full text of a long message is missing from the room's files/ folder, or was altered"
        obstacle, launch = obstacle or str(runtime.obstacle() or ""), None
        if not obstacle:
            launch = runtime.launch(inbox, lines, can_wait=self.can_wait and not member.heir)
            turn.briefed = launch.briefed
        # A crash from here on must not leave the last turn's output to be read as this one's.
        clear_output(files)
        with inbox.transaction():
            inbox.mark(lines, TAKEN)
            turn_record.save(inbox, turn)
            if runtime.uses_model:
                conversation.note_use(inbox, turn)
        turn_record.save_spare(self._root, member.nick, turn)
        for room in inbox.room_names if runtime.uses_model else ():
            crossing.note_seen(self._root, member.nick, room, inbox.cursor(room))
        if launch:
            with suppress(Refusal):  # The agent's next word lifts the hold just as well.
                replies.report_resumed(inbox, member, turn)
            if turn.project_work:
                launch.env["COOP_TAG"] = turn.project_work
            try:
                live = LiveTurn(self._root, member, launch, files=files, id=turn.id, tags=turn.tags, wake=self._wake)
                given = {line.place for line in chain(lines, *(thread.lines for thread in threads))}
                self._running = _Running(live, held_calls.HeldCalls(live), Steering(live), given)
                log.info("%s started on %s", member.nick, ", ".join(turn.tags) or "its messages")
                return
            except OSError as error:
                obstacle = f"{error.filename or launch.argv[0]}: {error.strerror}"
            except Refusal as refusal:
                obstacle = refusal.reason
        turn_record.save(inbox, replace(turn, trouble=f"can't start: {obstacle}", cause=CANNOT_START))

    def _while_preparing(self, inbox: Inbox, preparation: Preparation) -> float | None:
        """Stop a preparation that is no longer wanted, and say what waits for it. Returns when to look again."""
        head, order = inbox.head(preparation.tag), InterruptRecord(preparation.turn_id).line()
        if not head or head.ending or order in (inbox.note(notes.ORDERS) or []):
            preparation.stop()
            return None
        replies.report_queued(inbox, self.member, preparation.turn_id, [preparation.tag])
        if (seconds_left := LONG_PREPARATION_SECONDS - preparation.stopwatch.read()) > 0:
            return seconds_left
        replies.report_brake(inbox, self.member, Brake("its workspace is being set up"), [preparation.tag])
        return None

    def _end_preparation(self, inbox: Inbox) -> Preparation | None:
        """Take a preparation that is over, or was cut off, off the brakes. Returns it if it ran to its end."""
        if noted := inbox.note(notes.PREPARING):
            with Brakes.open(self._root) as brakes:
                brakes.withdraw(noted["turn"])
            inbox.set_note(notes.PREPARING, None)
        preparation, self._preparation = self._preparation, None
        return preparation if preparation and not preparation.was_stopped else None

    def _while_running(self, inbox: Inbox, turn: Turn, running: _Running) -> float | None:
        """Stop, steer or answer a running turn, and mark new work `queued`. Returns when to look again."""
        running.steering.take_receipts(inbox, turn)
        heads = inbox.heads(turn.tags)
        is_all_work = heads and not any(line.wants_reply for line in inbox.lines(turn.taken))
        if is_all_work and all(head.ending in ("cancel", "handover") for head in heads):
            running.live.stop("its work was cancelled", CANCELLED)
        elif InterruptRecord(turn.id).line() in (inbox.note(notes.ORDERS) or []):
            what_next = "Its work is kept for the next turn" if self.member.runs_a_cli else PARTLY_DONE
            running.live.stop(f"the owner interrupted it. {what_next}", INTERRUPTED)
        running.steering.send_news(inbox, turn)
        expires_in_seconds = running.held_calls.step(inbox, self.member, turn)
        replies.report_queued(inbox, self.member, turn.id, turn.tags)
        return expires_in_seconds

    def _finish(self, inbox: Inbox, turn: Turn) -> None:
        """Conclude a turn that has ended or was cut off, and post its outcome."""
        if running := self._running:
            inbox.catch_up()  # The program's own last lines may have landed since this step began.
            running.steering.take_receipts(inbox, turn)
            running.live.save_report()
            turn.exit_status = running.live.exit_status
            turn.trouble, turn.cause = running.live.trouble, running.live.cause
            turn_record.save(inbox, turn)
            self._running = None
            log.info("%s ended: %s", self.member.nick, describe_exit(turn.exit_status or 0))
        elif turn.exit_status is None and not turn.trouble:
            turn.trouble = f"interrupted: the runner died during this job. {PARTLY_DONE}"
        held_calls.post_outcomes(inbox, self.member, turn, turn_is_over=True)
        runtime = runtime_for(self._root, replace(self.member, runtime=turn.runtime))
        conclusion = runtime.conclude(inbox, turn)
        broke_down = turn.cause == CANNOT_START or (conclusion.notes.get(notes.LAST_FAILURE) and not turn.trouble)
        conclusion.notes[notes.AILING_UNTIL] = iso(clock.now() + FAILURE_COOLDOWN) if broke_down else None
        if turn.cause == CANCELLED:  # Any of it that is open has been asked for again since, and waits to be run.
            log.info("%s was stopped: %s", self.member.nick, turn.trouble)
            conclusion.posts = [post for post in conclusion.posts if ParsedLine(post.text).verb != "stalled"]
        elif turn.trouble and not (turn.cause == INTERRUPTED and runtime.uses_model):
            log.warning("%s stalled: %s", self.member.nick, turn.trouble)
            said = [ParsedLine(post.text) for post in conclusion.posts]
            stalled = {line.tag for line in said if line.verb == "stalled"}  # Not work whose result came in time.
            # Not even an amendment that was waiting reruns it. The thread keeps that for the next follow-up.
            conclusion.put_back[TAKEN] = inbox.waiting_on(stalled)
        if summary := activity.summary(self._root.agent_run_path(self.member.nick), turn.id):
            conclusion.posts.append(AgentPost(self.member.room, summary.line(), "turn"))
        turn_record.save(inbox, turn)
        if replies.finish_turn(inbox, self.member, turn, conclusion) and self.member.is_isolated:
            self._commit_sandboxed_changes()

    def _commit_sandboxed_changes(self) -> None:
        """Commit what a sandboxed agent has changed in its queue and mail. It can't do so itself."""
        try:
            commits.record(self._root, self.member.nick, "the changes of one turn", hurried=self.rooms.hurried)
        except (Refusal, OSError) as error:
            log.warning("%s: %s", self.member.nick, refusal_for(error).reason)
