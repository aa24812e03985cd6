"""The notes that an inbox keeps beside its lines, each with the type of its value. They are stored as JSON."""

from typing import Any, Generic, NotRequired, TypedDict, TypeVar

from coop_substrate.roster.projects import Workspace

T = TypeVar("T")


class Note(str, Generic[T]):
    """The key of a note whose value is a `T`. A released key and its type never change."""

    __slots__ = ()


class RecurringTick(TypedDict):
    seconds: float
    last: str


class UsageLimit(TypedDict):
    since: float
    until: str


class Conversation(TypedDict):
    cli: str
    id: str | None
    totals: dict[str, float]
    briefed: NotRequired[str]  # Stands for the fixed part of the briefing, as it has been told it.
    rejected: NotRequired[bool]  # The model's API refused its last turn as invalid.


class Preparing(TypedDict):
    turn: str  # The id by which the brakes count the preparation of a workspace.
    tag: str


class LastUse(TypedDict):
    tag: str
    at: str


class Skipped(TypedDict):
    cursor: str  # The skipped lines are before it.
    ids: dict[str, int]  # The blocks of an `IdSet`.


TURN = Note[dict[str, Any]]("turn")  # `runner.turn_record` reads and writes it.
PREPARING = Note[Preparing]("preparing")
CONVERSATION = Note[Conversation]("conversation")  # The general one, which is outside every project.
CHANGE_CONVERSATIONS = Note[dict[str, LastUse]]("change conversations")  # By the name that `conversation` takes.
LATEST_CONVERSATION = Note[str]("latest conversation")  # The name of the last turn's.
ASKED_IN = Note[dict[str, str]]("asked in")  # By the place of a line of the agent's: the work whose turn said it.
RESET = Note[bool]("reset")  # The owner wants the next turn to start a new conversation.
CONTEXT_FILL = Note[float]("context_fill")  # Of the general conversation.
LAST_FAILURE = Note[str]("last_failure")
AILING_UNTIL = Note[str]("ailing until")
USAGE_LIMIT = Note[UsageLimit]("limit")
TICK = Note[RecurringTick]("tick")
RETIRE, RETIRED = Note[bool]("retire"), Note[bool]("retired")
BRIEFED = Note[str]("briefed")  # The terminal session that has had the briefing.
PRINTING = Note[list[str]]("printing")  # The places of the lines that `coop watch --mine` is handing over.
# Each is a tag, and the citation of the request that restated it, or LOST_FROM with a room that was rewound.
OWED, LOST_FROM = Note[list[list[str]]]("owed"), "lost from "
CROSSED = Note[list[list[str]]]("crossed")  # Each is a tag, and the place of an amendment that came too late.
ORDERS = Note[list[str]]("orders")  # The overseer's latest `/permit` and `/interrupt` lines, oldest first.
TOLD_TO_DELEGATE = Note[dict[str, str]]("told to delegate")  # When a program last told each peer so.
HINTS_OVERRULED = Note[list[str]]("hints overruled")  # Tags that were taken up again after a close hint.


def conversation_name(workspace: Workspace | None) -> str:
    """Return the name of the conversation that is held in a workspace. The general one's is ""."""
    return f"{workspace.project.name.lower()}/{workspace.name} {workspace.branch}" if workspace else ""


def conversation(name: str) -> Note[Conversation]:
    """Return the key for the conversation of this name."""
    return Note(f"conversation {name}") if name else CONVERSATION


def last_speaker(room: str) -> Note[tuple[str, float]]:
    """Return the key for the agent that last spoke in a room, and when."""
    return Note(f"last speaker {room}")


def skipped(room: str) -> Note[Skipped]:
    """Return the key for the finished work that a room's shortcut has let this inbox skip."""
    return Note(f"skipped ids {room.lower()}")


def lost(room: str) -> Note[dict[str, int]]:
    """Return the key for the skipped work whose end the room has lost since, as the blocks of an `IdSet`."""
    return Note(f"lost ids {room.lower()}")
