"""The interface between the runner and a kind of agent, and the values that pass through it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple, Protocol

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.times import iso
from coop_substrate.inbox import WAKES, Inbox, InboxLine, Thread
from coop_substrate.inbox.notes import USAGE_LIMIT, Note
from coop_substrate.protocol.grammar import tagged
from coop_substrate.protocol.result_files import with_files
from coop_substrate.protocol.slash_commands import TurnUsage, alert_line
from coop_substrate.roster.members import Member
from coop_substrate.roster.obstacle import Obstacle
from coop_substrate.runtimes.driver import Driver, PlainOutput


@dataclass(frozen=True)
class Launch:
    """All that is needed for one run of an agent's program."""

    argv: Sequence[str]
    stdin: str | None  # None for a live turn, whose driver writes to it as it goes.
    env: dict[str, str] = field(default_factory=dict)
    driver: Driver = field(default_factory=PlainOutput)
    asks_owner: bool = False  # Otherwise a call that needs permission is denied.
    briefed: str = ""  # Stands for what its conversation will have been told.
    fixed_part: str = ""  # Of the briefing, in case the conversation is compacted during the turn.


class Resume(NamedTuple):
    """The conversation that a turn goes on with, if any, and the CLI's counters as its last turn left them."""

    id: str | None = None
    totals: Mapping[str, float] = {}


NEW_CONVERSATION = Resume()
CANCELLED, CANNOT_START, INTERRUPTED = "cancelled", "cannot_start", "interrupted"
PARTLY_DONE = "It may be partly done, and was not run again"


@dataclass
class Turn:
    """One run of the agent. It is on record from before it starts until its outcome is posted."""

    id: str
    tags: list[str]  # The assignments that it serves.
    taken: list[int]  # The inbox's lines that it was handed.
    after_seq: int  # The inbox's lines past this one were written during the turn.
    started_at: float
    runtime: str
    exit_status: int | None = None
    trouble: str = ""  # Why it did not run to its end, if it didn't.
    cause: str = ""  # CANCELLED, CANNOT_START or INTERRUPTED by the owner, where the trouble is one of those.
    begun: bool = False  # In a terminal: whether the CLI has been seen to start on the wake.
    session: str = ""  # In a terminal: the session that was woken.
    briefed: str = ""  # As in its Launch.
    project_work: str = ""  # The tag of the assignment in a project that has this turn to itself, if one has.
    conversation: str = ""  # Its name in the inbox's notes. Empty for the general one.
    # The outcome of each permission request whose end is not yet posted, by its digest. Empty while it waits.
    permissions: dict[str, str] = field(default_factory=dict)

    def started(self) -> datetime:
        return datetime.fromtimestamp(self.started_at, UTC)


class AgentPost(NamedTuple):
    """A message to be posted in the agent's name."""

    room: str
    text: str
    key: str  # Tells it from the turn's other posts, so that posting it again makes no second message.


def status_post(thread: Thread, verb: str, body: str = "") -> AgentPost:
    """Build the post that gives the overseer a status on a thread."""
    return AgentPost(thread.room, tagged(OVERSEER, thread.tag, verb, body), f"{thread.tag} {verb}")


@dataclass
class Conclusion:
    """Everything that follows from a turn. All but the posts take effect in one transaction."""

    posts: list[AgentPost] = field(default_factory=list)
    ask_status: list[Thread] = field(default_factory=list)
    go_on: list[Thread] = field(default_factory=list)  # The agent is to take these up where it was interrupted.
    put_back: dict[int, list[InboxLine]] = field(default_factory=dict)  # By what they are to wait for.
    notes: dict[Note[Any], object] = field(default_factory=dict)
    usage: TurnUsage | None = None


class Runtime(Protocol):
    """A kind of agent: how it chooses, launches and concludes a turn."""

    uses_model: bool

    def obstacle(self) -> Obstacle | None:
        """Return why no turn could start now, as far as can be told without trying. None if one could."""

    def takes(self, line: InboxLine) -> bool:
        """Return whether this kind of agent has any use for the line."""

    def choose(self, inbox: Inbox, waiting: list[InboxLine]) -> tuple[list[InboxLine], list[str]]:
        """Pick the waiting lines to hand to the next turn, and the assignments that it serves."""

    def launch(self, inbox: Inbox, lines: list[InboxLine], *, can_wait: bool = False) -> Launch:
        """Prepare a turn on these lines. Unless it `can_wait`, the owner is asked no permission."""

    def conclude(self, inbox: Inbox, turn: Turn) -> Conclusion:
        """Work out a turn's outcome. It changes nothing, and may be called again after a crash or a new line."""


def stalled_posts(inbox: Inbox, turn: Turn, why: str) -> list[AgentPost]:
    """Build a `stalled` post for each of the turn's assignments that is still open."""
    return [status_post(thread, "stalled", why) for thread in inbox.threads(turn.tags) if not thread.is_finished]


def paused_for_limit(inbox: Inbox, member: Member, turn: Turn, until: datetime) -> Conclusion:
    """Build the conclusion of a turn that met a usage limit. Its lines wake the agent again when that resets."""
    why = f"until {iso(until)}, usage limit"
    posts = [status_post(thread, "paused", why) for thread in inbox.threads(turn.tags) if not thread.is_finished]
    posts = posts or [alert_post(member, "paused", why)]
    limit = {"since": turn.started_at, "until": iso(until)}
    return Conclusion(posts, put_back={WAKES: inbox.lines(turn.taken)}, notes={USAGE_LIMIT: limit})


def last_word_post(thread: Thread, verb: str, body: str) -> AgentPost:
    """Build the post that ends a thread, or a `progress` post if the work has changed meanwhile.

    A last word would then close work that the agent has never seen.
    """
    body = with_files(body)
    if thread.has_new_work():
        return status_post(thread, "progress", f"before the latest message, {verb}: {body}")
    return status_post(thread, verb, body)


def alert_post(member: Member, about: str, text: str, scope: str = "") -> AgentPost:
    """Build a post that tells the owner something which belongs to no open assignment."""
    return AgentPost(member.room, alert_line(about, text, scope), about)
