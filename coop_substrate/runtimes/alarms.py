"""Wakes that come from the clock: the end of an agent's own pause, and its standing tick."""

from datetime import datetime, timedelta

from coop_substrate import clock
from coop_substrate.inbox import RUNNER, Inbox
from coop_substrate.rooms.grammar import pause_end
from coop_substrate.times import iso, read_iso

_LOOK_AROUND = (
    "This is your standing tick. Look around with `coop read`, and act only if something needs it. "
    "Your final text is not posted. `coop tick stop` ends these."
)


def ring(inbox: Inbox, home_room: str) -> datetime | None:
    """Add a waking line for each alarm that is due, once, and return when the next one is."""
    now, coming = clock.now(), []
    for thread in inbox.open_threads():
        pauses = [line for line in thread.own_lines() if line.verb == "paused"]
        if thread.latest_verb() == "paused" and (until := read_iso(pause_end(pauses[-1].body))):
            if until > now:
                coming.append(until)
            elif not any(line.nick == RUNNER and line.seq > pauses[-1].seq for line in thread.lines):
                inbox.remind(thread.room, thread.tag, "go on", "The pause on this has ended.")
    if tick := inbox.note("tick"):
        every = timedelta(seconds=tick["seconds"])
        due = datetime.fromisoformat(tick["last"]) + every
        if due <= now:
            with inbox.transaction():
                if not any(line.verb == "tick" for line in inbox.waiting()):
                    inbox.remind(home_room, "", "tick", _LOOK_AROUND)
                inbox.set_note("tick", tick | {"last": iso(now)})
        coming.append(due if due > now else now + every)
    return min(coming, default=None)
