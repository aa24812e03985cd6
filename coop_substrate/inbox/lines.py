"""The records that an inbox keeps: lines, offers, and the threads that lines make up."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.times import read_iso
from coop_substrate.protocol.grammar import WORK, pause_end

# A line's `waiting` state. TAKEN: dealt with. WAKES: starts a turn. RIDES_ALONG: goes with the next turn, but starts
# none. OFFERED: is for whichever agent of its room claims it.
TAKEN, WAKES, RIDES_ALONG, OFFERED = 0, 1, 2, 3
# The sender of lines that an inbox adds for itself: a reminder, the end of a pause, a recurring tick.
RUNNER = "(runner)"
# The verb of a line that was said to others, or that another agent has claimed.
FYI = "fyi"


class InboxLine(NamedTuple):
    """A room's message, or a reminder from the runner, as stored in an inbox."""

    seq: int
    room: str
    line: int
    at: str
    nick: str  # In lower case.
    tag: str  # Empty unless the line belongs to one of this agent's threads.
    verb: str
    body: str
    mentions: str  # Nicks in lower case, with spaces between.
    whole: bool
    waiting: int

    @property
    def place(self) -> str:
        return f"{self.room}:{self.line}"

    @property
    def wants_reply(self) -> bool:
        """Whether somebody spoke to the agent, outside any assignment."""
        return not self.tag and self.nick != RUNNER and self.verb != FYI


class Offer(NamedTuple):
    """An unaddressed line in a shared room, kept for as long as this agent might still get it."""

    seq: int
    room: str
    line: int
    key: str  # The same in every agent's inbox.
    tag: str  # Empty unless it is a request.
    author: str
    taker: str = ""  # Of a request: whose it is, by the lines so far.
    declined: str = ""  # Nicks in lower case, with spaces between.
    deferred_at: float | None = None  # When this agent first left it to a peer with a better claim.

    @property
    def place(self) -> str:
        return f"{self.room}:{self.line}"


@dataclass(frozen=True)
class Thread:
    """The lines of one assignment, as its agent sees them."""

    tag: str
    room: str
    ending: str | None  # A last word, "cancel", "handover", or "closed" on somebody's judgement.
    lines: list[InboxLine]

    def own_lines(self) -> list[InboxLine]:
        """Return the lines that are neither the overseer's nor reminders."""
        return [line for line in self.lines if line.nick not in (OVERSEER, RUNNER)]

    def latest_verb(self) -> str:
        """Return the last verb that the agent or its runner posted. Empty if neither has used one."""
        return next((line.verb for line in reversed(self.own_lines()) if line.verb), "")

    def has_new_work(self) -> bool:
        """Return whether a line that asks for work has yet to be handed to the agent."""
        return any(line.waiting and line.verb in WORK for line in self.lines)

    def is_active(self) -> bool:
        """Return whether the agent is working on it, rather than waiting for the owner or for a time."""
        verbs = [line.verb for line in self.lines if line.verb not in ("", "chase")]
        return not self.ending and verbs[-1] not in ("blocked", "paused", "stalled", "idle")

    def paused_until(self) -> datetime | None:
        """Return when the agent's pause ends, if its latest word is a pause. The time may have passed."""
        pauses = [line for line in self.own_lines() if line.verb == "paused"]
        return read_iso(pause_end(pauses[-1].body)) if self.latest_verb() == "paused" else None
