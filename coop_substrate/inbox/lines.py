"""The records that an inbox keeps: lines, offers, and the threads that lines make up."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.times import read_iso
from coop_substrate.protocol.grammar import CHILD, WORK, pause_end
from coop_substrate.protocol.lifecycle import AGENT_WAITS, ASSIGNED, AT_THE_CHECK, State, with_children
from coop_substrate.protocol.records import TermsRecord, read_record
from coop_substrate.rooms.interface import Message

# A line's `waiting` state. TAKEN: dealt with. WAKES: starts a turn. RIDES_ALONG: goes with the next turn, but starts
# none. OFFERED: is for whichever agent of its room claims it.
TAKEN, WAKES, RIDES_ALONG, OFFERED = 0, 1, 2, 3
# The sender of lines that an inbox adds for itself: a reminder, the end of a pause, a recurring tick.
RUNNER = "(runner)"
# The verb of the reminder that has an agent take up work again, as at the end of its pause.
GO_ON = "go on"
# The verb of a line that was said to others, or that another agent has claimed.
FYI = "fyi"
# The ending of a thread that an older overseer closed with a hint, and no line.
HINTED = "hinted"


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
    line: int  # For a request, 0 if the room has been read afresh since.
    key: str  # The same in every agent's inbox.
    tag: str  # Empty unless it is a request.
    author: str
    taker: str = ""  # Of a request: whose it is, by the lines so far.
    declined: str = ""  # Nicks in lower case, with spaces between.
    deferred_at: float | None = None  # When this agent first left it to a peer with a better claim.
    terms: str = ""  # Of a request: its terms line, if it has one.

    @property
    def place(self) -> str:
        return f"{self.room}:{self.line}"

    @property
    def priority(self) -> str:
        return self.terms and parse_terms(self.tag, self.terms).priority

    @property
    def is_held(self) -> bool:
        return '"hold"' in self.terms and bool(parse_terms(self.tag, self.terms).hold)


def offer_key(message: Message) -> str:
    """Return the name of a line's claim file, which is the same in every agent's inbox."""
    return f"{message.line}-{message.digest[:12]}"


@lru_cache(maxsize=64)  # One job asks for the same terms about twenty times.
def parse_terms(tag: str, line: str) -> TermsRecord:
    """Return the terms in a stored terms line. A request that had none has the default ones."""
    record = read_record(line)
    return record if isinstance(record, TermsRecord) else TermsRecord(tag)


@dataclass(frozen=True)
class ThreadHead:
    """How one assignment stands, as its agent sees it."""

    tag: str
    room: str
    state: State
    ending: str | None  # None while it is open. Else a last word, "cancel", "handover", "closed" or HINTED.
    terms: TermsRecord
    latest_change: str  # The nonce of the last amendment or answer that it holds.
    asked_at_line: int  # Of its latest request, or 0 if the room has been read afresh since.

    @property
    def is_finished(self) -> bool:
        """Whether the agent has nothing left to do or say: it has ended, or its `done` waits for the check."""
        return bool(self.ending) or self.state in AT_THE_CHECK

    def waits_for_children(self) -> bool:
        """Return whether all that holds it up is work that its agent has delegated."""
        return with_children(self.state, bool(self.terms.delegations)) is State.DELEGATED


@dataclass(frozen=True)
class Thread(ThreadHead):
    """One assignment with its lines."""

    lines: list[InboxLine]

    def own_lines(self) -> list[InboxLine]:
        """Return the lines that are neither the overseer's nor reminders."""
        return [line for line in self.lines if line.nick not in (OVERSEER, RUNNER)]

    def latest_verb(self) -> str:
        """Return the last verb that the agent or its runner posted. Empty if neither has used one."""
        return next((line.verb for line in reversed(self.own_lines()) if line.verb), "")

    def has_new_work(self) -> bool:
        """Return whether a line that asks for work has yet to be handed to the agent."""
        return any(line.waiting and line.verb in (*WORK, CHILD) for line in self.lines)

    def is_active(self) -> bool:
        """Return whether the agent is working on it, rather than waiting for the owner or for a time."""
        if self.state is State.PAUSED:  # A later line, or the reminder at its end, has the agent go on.
            return [line.verb for line in self.lines if line.verb not in ("", "chase")][-1] != "paused"
        return self.state in ASSIGNED and self.state not in AGENT_WAITS

    def paused_until(self) -> datetime | None:
        """Return when the agent's pause ends, if its latest word is a pause. The time may have passed."""
        pauses = [line for line in self.own_lines() if line.verb == "paused"]
        return read_iso(pause_end(pauses[-1].body)) if self.latest_verb() == "paused" else None
