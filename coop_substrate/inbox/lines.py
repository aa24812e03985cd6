"""The lines that an inbox keeps, and the threads that they make up."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from coop_substrate.names import OVERSEER
from coop_substrate.rooms.grammar import WORK, pause_end
from coop_substrate.times import read_iso

# What a line is waiting for. One that is OFFERED is for whichever agent of its room claims it.
TAKEN, WAKES, RIDES_ALONG, OFFERED = 0, 1, 2, 3
# The sender of lines that an inbox adds for itself: a reminder, the end of a pause, a standing tick.
RUNNER = "(runner)"
# The verb of a line that was said to others, or that another agent has claimed.
FYI = "fyi"


class Line(NamedTuple):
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
    """An unaddressed line in a shared room, for as long as it may yet fall to this agent."""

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
    tag: str
    room: str
    ending: str | None  # A last word, "cancel", "handover", or "closed" on somebody's judgement.
    lines: list[Line]

    def own_lines(self) -> list[Line]:
        return [line for line in self.lines if line.nick not in (OVERSEER, RUNNER)]

    def latest_verb(self) -> str:
        """Of the agent and its runner. Empty if neither has used one."""
        return next((line.verb for line in reversed(self.own_lines()) if line.verb), "")

    def has_new_work(self) -> bool:
        return any(line.waiting and line.verb in WORK for line in self.lines)

    def is_active(self) -> bool:
        """Whether the agent has it in hand, rather than waiting for the owner or for a time."""
        verbs = [line.verb for line in self.lines if line.verb not in ("", "chase")]
        return not self.ending and verbs[-1] not in ("blocked", "paused", "stalled", "idle")

    def paused_until(self) -> datetime | None:
        """The end of the pause that is the agent's latest word, if that is one. It may have passed."""
        pauses = [line for line in self.own_lines() if line.verb == "paused"]
        return read_iso(pause_end(pauses[-1].body)) if self.latest_verb() == "paused" else None
