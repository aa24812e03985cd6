"""The handlers for a terminal's hook events, which work on the agent's inbox."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import iso
from coop_substrate.inbox import RESTATEMENT_RETRY_SECONDS, RIDES_ALONG, TAKEN, WAKES, Inbox, InboxLine, notes
from coop_substrate.inbox.project_work import ProjectWork
from coop_substrate.protocol.grammar import AT_A_PROMPT, LAST_WORDS, ParsedLine
from coop_substrate.rooms import crossing
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.members import Member, load_roster
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.runner import attached_workspace, claims, replies, retirement, timers, turn_record
from coop_substrate.runner.brakes import Brakes
from coop_substrate.runner.preparation import in_workspace
from coop_substrate.runner.terminal_session import WAKE_MARK, TerminalSession
from coop_substrate.runtimes import turn_outcome
from coop_substrate.runtimes.briefing.prompt import HOOK_CHARACTERS, brief, new_messages, reply_reminder
from coop_substrate.runtimes.limits import limit_reset
from coop_substrate.runtimes.runtime import (
    Conclusion,
    Turn,
    last_word_post,
    paused_for_limit,
    stalled_posts,
    status_post,
)
from coop_substrate.system import clock

_TASK_NOTIFICATION = "<task-notification>"  # Opens the prompt by which Claude Code reports a background task's end.


@dataclass(frozen=True)
class _Unprepared:
    """A wake that has to wait until the workspace of its work is ready."""

    tag: str
    lines: list[InboxLine]


@contextmanager
def _inbox(seat: TerminalSession) -> Iterator[tuple[Inbox, Member]]:
    roster = load_roster(seat.root)
    member = roster.agent(seat.nick)
    if member.launched:
        raise Refusal("not_attached", f"{member.nick} is launched by a runner, so a terminal can't be it too.")
    with (
        seat.lock(),
        Inbox.open(seat.root.terminal_inbox(seat.nick), RoutedRooms(seat.root, roster), member.nick) as inbox,
    ):
        inbox.catch_up()
        if member.heir:
            retirement.release_work(inbox)
        yield inbox, member


def session_start(seat: TerminalSession) -> str:
    """Return the briefing, after ending any turn of an earlier session. It runs again after each compaction."""
    with _inbox(seat) as (inbox, member):
        turn = turn_record.load(inbox)  # This session's waiter starts beside this hook, and may have begun one.
        if inbox.note(notes.BRIEFED) != seat.session and turn and turn.session != seat.session:
            _abandon_turn(inbox, member, "interrupted: its terminal session ended during this work")
        inbox.set_note(notes.BRIEFED, seat.session)
        return brief(inbox, member, most=HOOK_CHARACTERS)


def _abandon_turn(inbox: Inbox, member: Member, why: str) -> None:
    """End the turn on record: requeue its lines if the agent never began, or else report it as stalled."""
    if turn := turn_record.load(inbox):
        unbegun = Conclusion(put_back={WAKES: inbox.lines(turn.taken)})
        replies.finish_turn(inbox, member, turn, Conclusion(stalled_posts(inbox, turn, why)) if turn.begun else unbegun)


def session_end(seat: TerminalSession) -> None:
    """Report the work that the closing terminal leaves unfinished."""
    with _inbox(seat) as (inbox, member):
        _abandon_turn(inbox, member, "interrupted: its terminal was closed during this work")
        replies.release_holds(inbox, member, "it no longer waits for a brake, but its terminal is closed")


def prompt(seat: TerminalSession, text: str) -> str:
    """Note that a turn begins, and return the news that woke nobody, such as a cancel.

    A session that has had no briefing gets that too.
    """
    with _inbox(seat) as (inbox, member):
        _report_resumed(inbox, member)
        if (turn := turn_record.load(inbox)) and turn.id in text:
            turn.begun = True
            turn_record.save(inbox, turn)
        elif turn and turn.begun and not text.startswith(_TASK_NOTIFICATION):
            # The owner has cut in, so the final text will be theirs and not ours to post.
            turn_record.save(inbox, replace(turn, trouble="the owner cut in"))
        project_work = ProjectWork(inbox)  # That comes only with a wake, which sees to its workspace.
        riding = [line for line in inbox.waiting() if line.waiting == RIDES_ALONG and line.tag not in project_work]
        inbox.mark(riding, TAKEN)
        if inbox.note(notes.BRIEFED) == seat.session:
            return new_messages(inbox, riding)
        inbox.set_note(notes.BRIEFED, seat.session)
        return brief(inbox, member, riding, most=HOOK_CHARACTERS)


def permission(seat: TerminalSession, tool: str) -> None:
    """Mark the active assignments as stalled at a permission prompt."""
    with _inbox(seat) as (inbox, member):
        for thread in inbox.open_threads():
            if thread.is_active():
                replies.post_once(
                    inbox, member, status_post(thread, "stalled", f"{AT_A_PROMPT} ({one_line(tool, 60)})"), new_nonce()
                )


def permission_answered(seat: TerminalSession) -> None:
    with _inbox(seat) as (inbox, member):
        _report_resumed(inbox, member)


def _report_resumed(inbox: Inbox, member: Member) -> None:
    for thread in inbox.open_threads():
        last = [line for line in thread.own_lines() if line.verb][-1:]
        if last and last[0].verb == "stalled" and last[0].body.startswith(AT_A_PROMPT):
            replies.post_once(inbox, member, status_post(thread, "resumed"), (last[0].place, last[0].at))


def stop(seat: TerminalSession, final_text: str, error: str = "", *, goes_on: bool = False) -> None:
    """Post the outcome of a turn that has ended.

    The final text is posted only for a turn that we woke. The owner's own conversation stays in the terminal.
    `goes_on` says that background tasks are running, whose end will have the agent carry on.
    """
    with _inbox(seat) as (inbox, member):
        turn, reset = turn_record.load(inbox), limit_reset(final_text, clock.now()) if error else None
        if reset:  # Whoever began the turn, nothing wakes it until then.
            inbox.set_note(notes.USAGE_LIMIT, notes.UsageLimit(since=clock.now().timestamp(), until=iso(reset)))
        elif not error:  # The model has answered, so the limit is over.
            inbox.set_note(notes.USAGE_LIMIT, None)
        if turn and turn.trouble:
            replies.finish_turn(inbox, member, turn, Conclusion())
        if turn and turn.begun and not turn.trouble:
            paused = reset and paused_for_limit(inbox, member, turn, reset)
            while not replies.finish_turn(
                inbox, member, turn, paused or _conclusion(inbox, turn, final_text, error, goes_on)
            ):
                inbox.catch_up()
            if goes_on and not error:
                _keep_turn_open(inbox, turn)
        elif not error:
            occasion = new_nonce()
            for tag, status in turn_outcome.split_status_lines(final_text)[1].items():
                for thread in inbox.threads([tag]):
                    if not thread.is_finished:
                        post = (last_word_post if status.verb in LAST_WORDS else status_post)(
                            thread, status.verb, status.body
                        )
                        replies.post_once(inbox, member, post, occasion)


def _conclusion(inbox: Inbox, turn: Turn, final_text: str, error: str, goes_on: bool) -> Conclusion:
    if error:
        return Conclusion(stalled_posts(inbox, turn, one_line(final_text or error, 400)))
    conclusion = turn_outcome.conclude(inbox, turn, final_text, stays_running=True)
    if goes_on:  # It has not ended without a last word, since it has not ended.
        posts = [post for post in conclusion.posts if ParsedLine(post.text).verb != "idle"]
        return replace(conclusion, posts=posts, ask_status=[])
    return conclusion


def _keep_turn_open(inbox: Inbox, turn: Turn) -> None:
    """Put the rest of a turn on record, so that what the agent says after its background tasks is posted too."""
    if tags := [thread.tag for thread in inbox.threads(turn.tags) if thread.is_active()]:
        turn_record.save(inbox, replace(turn, id=new_nonce(), tags=tags, taken=[], after_seq=inbox.last_seq()))


def take_wake(seat: TerminalSession) -> tuple[str, datetime | None]:
    """Start a turn if a line wakes the agent and no brake applies.

    Returns the text to wake it with or, if there is none, when to check again. A workspace is made ready first, for
    which no other hook has to wait.
    """
    wake = _take_wake(seat)
    if not isinstance(wake, _Unprepared):
        return wake
    if not attached_workspace.prepare(seat.root, seat.nick, wake.tag):
        with _inbox(seat) as (inbox, _):
            attached_workspace.keep_for_follow_up(inbox, wake.lines)
    return "", clock.now()


def _take_wake(seat: TerminalSession) -> tuple[str, datetime | None] | _Unprepared:
    with _inbox(seat) as (inbox, member):
        replies.post_owed_messages(inbox, member)
        alarm, race, waiting = (
            timers.fire_due_timers(inbox, member),
            claims.race(inbox, member, takes_more=not member.heir),
            inbox.ready(),
        )
        if inbox.awaiting_restatement:
            race.look_again(RESTATEMENT_RETRY_SECONDS)
        if not any(line.waiting == WAKES for line in waiting):
            again = clock.now() + timedelta(seconds=race.again_in_seconds) if race.again_in_seconds else None
            return "", min(filter(None, (alarm, again)), default=None)
        lines, tags = turn_outcome.choose_batch(inbox, waiting)
        earlier = turn_record.load(
            inbox
        )  # The owner interrupted it, so no hook saw its end. This turn takes on its work.
        tags = list(dict.fromkeys([*(earlier.tags if earlier else []), *tags]))
        turn = Turn(
            new_nonce(), tags, [line.seq for line in lines], inbox.last_seq(), clock.now().timestamp(), "attached"
        )
        turn.session, turn.project_work = seat.session, ProjectWork(inbox).served_by(lines)
        is_unprepared = attached_workspace.needs_preparing(inbox, member, turn.project_work)
        with suppress(Refusal):  # Its project is unknown, which preparing reports.
            member = in_workspace(inbox, member, turn.project_work)
        with Brakes.open(seat.root) as brakes:
            hold = brakes.admit(inbox, member, turn, lines, uses_model=True)
            if is_unprepared and not hold:
                brakes.withdraw(turn.id)
                return _Unprepared(turn.project_work, lines)
        if hold:
            replies.report_brake(inbox, member, hold, tags)
            return "", clock.now()
        replies.report_resumed(inbox, member, turn)
        with inbox.transaction():
            inbox.mark(lines, TAKEN)
            turn_record.save(inbox, turn)
        for room in inbox.room_names:
            crossing.note_seen(seat.root, member.nick, room, inbox.cursor(room))
        opening = f"Room traffic for {member.nick}, {WAKE_MARK}{turn.id})."
        reminder = reply_reminder(inbox, member, tags)
        return "\n\n".join(filter(None, [opening, new_messages(inbox, lines), reminder])), None


def wake_failed(seat: TerminalSession, why: str) -> None:
    """Report the turn's work as stalled, and keep its lines for the next turn."""
    with _inbox(seat) as (inbox, member):
        if turn := turn_record.load(inbox):
            conclusion = Conclusion(stalled_posts(inbox, turn, why), put_back={RIDES_ALONG: inbox.lines(turn.taken)})
            replies.finish_turn(inbox, member, turn, conclusion)
