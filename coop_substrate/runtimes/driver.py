"""The interface that each kind of program implements for one turn: prompt, events, answers, steering, interrupt."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from coop_substrate.protocol.slash_commands import TurnUsage
from coop_substrate.roster.members import Member
from coop_substrate.runtimes.allow_rules import coop_rules
from coop_substrate.runtimes.turn_events import TurnEvent

Message = dict[str, Any]
# What reading a message of the wrong shape raises.
MALFORMED = (TypeError, LookupError, AttributeError, ValueError, OverflowError, RecursionError)


@dataclass
class Report:
    """What a CLI's output says of one turn."""

    conversation: str | None = None
    finished: bool = False
    final_text: str = ""
    error: str = ""
    conversation_lost: bool = False  # It can't be resumed, so the turn is to be run again in a new one.
    rejected: bool = False  # The model's API refused the request as invalid.
    compacted: bool = False
    limit_resets_at: datetime | None = None
    denied: list[str] = field(default_factory=list)
    rules_to_allow: list[str] = field(default_factory=list)  # For what was denied.
    usage: TurnUsage | None = None
    totals: dict[str, float] = field(default_factory=dict)  # The CLI's counters, which run on across resumes.


class Decision(NamedTuple):
    """The answer to a permission request."""

    allow: bool
    always: bool = False
    reason: str = ""  # Of a denial, for the model.


class Link(Protocol):
    """A driver's way to its program and to the runner. Any thread may use it, and nothing here waits."""

    def send(self, message: Message) -> None:
        """Write one line of JSON to the program."""

    def emit(self, event: TurnEvent) -> None: ...

    def finish(self, patience_seconds: float = ..., *, may_go_on: bool = False) -> None:
        """Say that the turn has its result. The program's stdin is closed, and it has so long to exit.

        If it `may_go_on` to another result, its stdin stays open, and it is ended only after so long a silence.
        """


class Driver:
    """One turn's exchange with a program. This base can't answer, steer or interrupt, as a one-shot program can't.

    Its methods are called one at a time, and must not wait. If `receive` raises because a message has the wrong shape,
    the turn fails and says so.
    """

    link: Link  # Set before `begin`.
    speaks_json = True  # Otherwise its output is shown as text, and `receive` is not called.

    def __init__(self) -> None:
        self.report = Report()

    def rules_for_host(self, member: Member) -> Sequence[str]:
        """Return the rules by which the host allows a call that the program asks about, without asking the owner."""
        return [*coop_rules(), *member.allowed_tools]

    def begin(self) -> None:
        """Start the exchange, now that the program is running. A live turn sends its prompt from here on."""

    def receive(self, message: Message) -> None:
        """Take one JSON object of the program's output."""

    def answer(self, request: str, decision: Decision) -> None:
        """Answer the `PermissionNeeded` that has this id."""

    def steer(self, key: str, text: str) -> bool:
        """Send a message into the turn, and emit `Delivered` on the CLI's receipt. Return False if it can't go now."""
        return False

    def interrupt(self) -> bool:
        """Ask the program to end the turn. Return False if it can't be asked, and must be killed."""
        return False

    def end(self, stderr: str) -> None:
        """Complete the report, now that the program has exited. `stderr` is the end of what it wrote there."""


class PlainOutput(Driver):
    """The driver of a program that just prints."""

    speaks_json = False


def malformed(program: str, error: Exception) -> str:
    return f"the output of {program} is not in the form that was expected ({error!r})"


def counter_growth(total: float, before: float) -> float:
    """Return how much a running counter has grown. One that has gone down is taken to have restarted from zero."""
    return total - before if total >= before else total
