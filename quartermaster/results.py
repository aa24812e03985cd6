"""The tools' result types: plain dictionaries, the same on every interface. Later releases only add keys."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic can't describe typing's own before Python 3.12.


class Refused(TypedDict):
    ok: Literal[False]
    code: str
    reason: str
    candidates: NotRequired[list[str]]
    id: NotRequired[str]


class Unreachable(TypedDict):
    room: str
    code: str
    reason: str


class RowLinks(TypedDict):
    """The keys of every row that say what the work belongs to, and whether it is accepted."""

    goal: str | None
    parent: str | None
    requester: str | None
    reviewer: str | None
    review_of: str | None
    verdict: str | None
    accepted: bool
    project: str | None
    change: str | None
    commit: str | None  # What the host committed at its close, or what it reviews.


class AssignmentRow(RowLinks):
    id: str
    agent: str | None
    room: str
    request: str
    message: str
    state: str
    turn: Literal["agent", "owner", "nobody"]
    standing: str
    next_step: str | None
    observed: bool
    opened_at: str
    heard_at: str | None
    active_at: str | None
    last_word: str | None
    last_word_message: str | None
    silent_for_minutes: int
    agent_silent_for_minutes: int
    expect_minutes: float | None
    expect_source: str | None
    expect_samples: int | None
    priority: str
    check: str | None
    checked: bool
    after: str | None
    after_all: list[str]
    schedule: str | None
    due_at: str | None
    past_due: bool
    overdue: bool
    chases: int
    redo_of: str | None
    closed_at: str | None
    outcome: str | None
    evidence: str | None
    judged_by: str | None
    version: str


class WaitingRow(RowLinks):
    id: str
    agent: str | None
    room: str
    request: str
    priority: str
    after: str
    after_all: list[str]
    turn: Literal["owner", "nobody"]
    standing: str
    next_step: str | None


class RoundRow(TypedDict):
    """An attempt at reviewed work, or a review of one."""

    id: str
    agent: str
    round: int
    review_of: str | None
    ending: str | None  # Its verdict, or else its outcome.


class LooseWord(TypedDict):
    agent: str
    message: str
    at: str
    text: str


class Bound(TypedDict):
    complete: bool
    events_read: int
    events_unread: int
    assignments_unseen: int
    rows_omitted: int
    unknown_kinds: list[str]
    note: str


class ThreadEntry(TypedDict):
    at: str
    what: str
    message: str | None
    text: str
    continued: bool  # Its text began on the page before.


class Page(TypedDict):
    """Which part of one assignment or goal an answer has, and the arguments that get the next."""

    number: int
    of: int
    size: str
    next: dict[str, Any] | None


class AssignmentsResult(TypedDict):
    ok: Literal[True]
    checked_at: str
    as_of: NotRequired[str]
    total_open: int
    overdue: list[str]
    unreachable: list[Unreachable]
    open: list[AssignmentRow]
    closed: list[AssignmentRow]
    waiting: list[WaitingRow]
    unattributed: list[LooseWord]
    bound: Bound
    # Only with `id`. A goal has the first, and an assignment the next two.
    goal: NotRequired[dict[str, Any]]
    result: NotRequired[str | None]
    thread: NotRequired[list[ThreadEntry]]
    page: NotRequired[Page]


class RoomRow(TypedDict):
    name: str
    members: list[str]
    last_heard: str | None
    open_assignments: int
    note: str | None


class Usage(TypedDict):
    turns: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost_usd: float | None
    context_tokens: int | None
    context_window: int | None


class Presence(TypedDict):
    status: str
    seen_at: str
    age_seconds: int


class AgentRow(TypedDict):
    nick: str
    room: str
    role: str
    owns: list[str]
    runtime: str
    project: str | None
    expect_minutes: float | None
    open_assignments: int
    runner: Literal["running", "stopped"] | None
    presence: Presence | None
    spoke_at: str | None  # Its last line in any room, unless it is launched.
    paused: bool
    heir: str | None
    usage: Usage | None


class EdgeRow(TypedDict):
    topology: str
    edge: str
    turn: str | None
    since: str | None
    standing: str


class FleetResult(TypedDict):
    ok: Literal[True]
    checked_at: str
    rooms: list[RoomRow]
    agents: list[AgentRow]
    mesh: list[EdgeRow]
    unreachable: list[Unreachable]
    note: NotRequired[str]


class DelegateResult(TypedDict):
    ok: Literal[True]
    id: str
    agent: str | None
    room: str
    message: str
    expect_minutes: float | None
    due_at: str | None
    repeated: bool
    note: NotRequired[str]


class DeferredResult(WaitingRow):
    ok: Literal[True]
    state: Literal["waiting"]
    due_at: str | None
    repeated: bool
    note: NotRequired[str]


class FollowUpResult(TypedDict):
    ok: Literal[True]
    id: str
    agent: str | None
    room: str
    verb: str
    message: str
    repeated: bool
    rebound_from: NotRequired[str]
    note: NotRequired[str]


class HeardResult(TypedDict):
    ok: Literal[True]
    id: str
    message: str
    heard_at: str
    repeated: bool


class CloseResult(TypedDict):
    ok: Literal[True]
    id: str
    outcome: str
    evidence: str
    judged_by: str | None
    repeated: bool
    note: NotRequired[str]


class Notice(TypedDict):
    id: str | None
    about: str
    text: str


class Gap(TypedDict):
    since: str
    until: str


class TickResult(TypedDict):
    ok: Literal[True]
    checked_at: str
    asked: list[str]
    chased: list[str]
    told: list[Notice]
    gap: Gap | None
    not_notified: list[str]
    not_published: NotRequired[list[str]]  # Why a checkpoint could not be sent out, if one could not.
    unreachable: list[Unreachable]
