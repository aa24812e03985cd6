"""What the runner needs of a kind of agent."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from coop_substrate.inbox import Inbox, Line


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    stdin: str
    env: dict[str, str] = field(default_factory=dict)


@dataclass
class Turn:
    """One run of the program. It is on record from before it starts until its outcome is posted."""

    id: str
    tags: list[str]
    after_seq: int  # The inbox's lines past this one were written during the turn.
    exit_status: int | None = None
    trouble: str = ""  # Why it did not run to its end, if it didn't.


class Post(NamedTuple):
    tag: str
    verb: str
    body: str


class Runtime(Protocol):
    def obstacle(self) -> str:
        """Why no turn could start right now, as far as can be told without trying. Empty if one could."""

    def choose(self, waiting: list[Line]) -> list[Line]:
        """Which of the waiting lines the next turn takes."""

    def launch(self, inbox: Inbox, lines: list[Line]) -> Launch: ...

    def conclude(self, inbox: Inbox, turn: Turn) -> list[Post]:
        """What to post for a turn that ran to its end. It may be asked again, after a crash or a new line."""
