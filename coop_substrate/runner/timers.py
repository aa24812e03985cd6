"""Timers that wake an agent: the end of its own pause, a peer's silence, and its recurring tick."""

from datetime import datetime, timedelta

from coop_substrate.formats.times import iso
from coop_substrate.inbox import GO_ON, RUNNER, Inbox, notes
from coop_substrate.roster.members import Member
from coop_substrate.runner.replies import STATUS_QUESTION
from coop_substrate.system import clock

PEER_REPLY_TIMEOUT = timedelta(minutes=30)
_TICK_PROMPT = (
    "This is your standing tick. Look around with `coop read`, and act only if something needs it. "
    "Your final text is not posted. `coop tick stop` ends these."
)


def fire_due_timers(inbox: Inbox, member: Member) -> datetime | None:
    """Add one waking line for each timer that is due, and return when the next timer is due.

    A program has only the ends of its own pauses.
    """
    now, upcoming = clock.now(), []
    threads = inbox.open_threads() if member.takes_talk else inbox.threads(inbox.paused_tags())
    for thread in (thread for thread in threads if not thread.is_finished):
        last = thread.lines[-1]
        if until := thread.paused_until():
            paused = next(line for line in reversed(thread.own_lines()) if line.verb == "paused")
            due, verb, text = until, GO_ON, "The pause on this has ended."
            # Woken at once, a model might well say the same again.
            if member.takes_talk and until <= datetime.fromisoformat(paused.at):
                verb, text = "status?", f"Your pause had ended before you said it. {STATUS_QUESTION}"
            if any(line.nick == RUNNER and line.seq > paused.seq for line in thread.lines):
                continue
        elif thread.waits_for_children() or not member.takes_talk:
            continue
        elif member.launched and thread.is_active() and not any(line.waiting for line in thread.lines):
            # Nothing is running, so it can only be waiting for a peer, who may never answer.
            due, verb, text = (
                datetime.fromisoformat(last.at) + PEER_REPLY_TIMEOUT,
                "status?",
                f"No peer has answered. {STATUS_QUESTION}",
            )
        else:
            continue
        if due > now:
            upcoming.append(due)
        else:
            inbox.remind(thread.room, thread.tag, verb, text)
    if member.takes_talk and (tick := inbox.note(notes.TICK)):
        every = timedelta(seconds=tick["seconds"])
        due = datetime.fromisoformat(tick["last"]) + every
        if due <= now:
            with inbox.transaction():
                if not any(line.verb == "tick" for line in inbox.waiting()):
                    inbox.remind(member.room, "", "tick", _TICK_PROMPT)
                inbox.set_note(notes.TICK, notes.RecurringTick(seconds=tick["seconds"], last=iso(now)))
        upcoming.append(due if due > now else now + every)
    return min(upcoming, default=None)
