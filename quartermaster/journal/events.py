"""Every kind of event. A kind and its fields, once released, never change meaning; fields may be added.

Times are ISO strings here and become datetimes in the fold.
"""

from typing import Any, ClassVar, Generic, NamedTuple

from pydantic import BaseModel, ConfigDict
from typing_extensions import TypeVar

KINDS: dict[str, type["Payload"]] = {}


class Record(BaseModel):
    # Most commands meet a few kinds only, so each schema is built on first use.
    # Most values are unique, and looking them up in pydantic's cache of strings slows a replay.
    model_config = ConfigDict(frozen=True, defer_build=True, cache_strings="keys")


class StoredMessage(Record):
    """A message copied out of its room, so that the evidence outlives the room."""

    citation: str
    room: str
    reading: int  # Goes up each time the room is read afresh; with `line` it orders messages.
    line: int
    nick: str
    trust: str
    text: str
    at: str  # The message's own time, clamped between its request and `seen_at`.
    seen_at: str
    nonce: str | None = None
    # With these, whoever has the sender's key can check the stamp again. Formats before 4 lack them.
    room_id: str | None = None
    stamp: str | None = None  # "v1 TIME NONCE MAC", as it stood in the line.
    written: str | None = None  # The text as it was stamped, if that is not how we would write `text`.

    @property
    def place(self) -> str:
        return f"{self.room}:{self.line}"

    def follows(self, other: "StoredMessage") -> bool:
        """Return whether this message comes after `other`. Both are taken to be in the same room."""
        return (self.reading, self.line) > (other.reading, other.line)


class Payload(Record):
    """The data of an event. A subclass that gives a `kind` is registered in KINDS."""

    kind: ClassVar[str] = ""

    def __init_subclass__(cls, kind: str = "", **options: Any) -> None:
        super().__init_subclass__(**options)
        if kind:
            cls.kind = kind
            KINDS[kind] = cls

    def searchable(self) -> str:
        """Return the text that `qm search` finds this event by."""
        return ""


class Unknown(Payload):
    """A placeholder for a kind of event that a later release wrote."""


class WithMessage(Payload):
    message: StoredMessage

    def searchable(self) -> str:
        return f"{self.message.nick} {self.message.text}"


class Expectation(Payload):
    """The fields that give an assignment's normal: how long its agent may be silent."""

    expect_minutes: float | None = None
    expect_source: str | None = None  # delegation, agent or learned.
    expect_samples: int | None = None  # How many waits it was learned from.


class Terms(Expectation):
    """The fields that say what is asked, of whom, and on what conditions."""

    agent: str = ""  # Empty for a request to the room's team.
    room: str
    request: str
    key: str | None = None
    due_at: str | None = None
    due: str | None = None  # The deadline as it was typed. A schedule reads it afresh each time.
    redo_of: str | None = None
    check: str | None = None  # The name of one of the owner's [checks].
    after: str | None = None  # The assignment that it waited for, or the first of them.
    after_all: tuple[str, ...] | None = None  # Only if it waited for more than one.
    schedule: str | None = None
    value: int | None = None  # What it ships, in karma, if it ends done.
    priority: str | None = None  # As it was first set. None is normal.
    reviewer: str | None = None  # Whose approval it needs in order to be accepted.
    review_of: str | None = None  # The assignment that this one reviews.
    round: int | None = None  # Of review, in a rework or its review. None is the first.
    thread_at: int | None = None  # Where, from 1, the owner's words end in a rework's request, and the past begins.
    goal: str | None = None
    step: str | None = None  # Its name in the goal's plan.
    parent: str | None = None  # The assignment for which an agent has asked it.
    requester: str | None = None  # That agent.
    ancestors: tuple[str, ...] | None = None  # The assignments above it, ending with its parent.
    requesters: tuple[str, ...] | None = None  # The agent that delegated from each of those.
    delegation: str | None = None  # The key of the delegation that it carries out. A rework has none.

    @property
    def forerunners(self) -> tuple[str, ...]:
        """The ids of all the assignments that it waits or waited for, in the order given."""
        return self.after_all or ((self.after,) if self.after else ())


# The terms that a request's terms line carries. Each is a field of `TermsRecord` too.
POSTED_TERMS = (
    *("check", "due_at", "due", "expect_minutes", "after", "after_all", "schedule", "redo_of", "value", "priority"),
    *("reviewer", "review_of", "round", "thread_at", "goal", "step", "parent", "requester"),
    *("ancestors", "requesters", "delegation"),
)


class Intended(Terms, kind="intended"):
    """We are about to post a request. It opens nothing."""

    nonce: str


class Deferred(Terms, kind="deferred"):
    """A request is deferred until its forerunners are accepted. Nobody has been asked."""

    nonce: str


class Dropped(WithMessage, kind="dropped"):
    """The owner withdrew a request that was still deferred."""


class DeferredAmended(WithMessage, kind="deferred_amended"):
    """A request was changed while it was deferred. `text` goes with it when it is posted."""

    text: str


class Undelivered(Payload, kind="undelivered"):
    reason: str


class Opened(Terms, WithMessage, kind="opened"):
    """The request was seen in the room. `recovered` means that this journal held no intent for it."""

    recovered: bool = False


class Claimed(Expectation, WithMessage, kind="claimed"):
    """An agent took a team's request. The normal is that agent's, if the request named none."""


class Released(WithMessage, kind="released"):
    """An agent declined a team's request, which is left to the others."""

    was_taker: bool = False


class PickedUp(Payload, kind="picked_up"):
    read_up_to: int


class Heard(WithMessage, kind="heard"):
    """The assignee spoke on the assignment.

    `verb` is None for prose. `judged_by` names who attributed the message, if no rule could.
    """

    verb: str | None = None
    until: str | None = None
    judged_by: str | None = None


class Observed(WithMessage, kind="observed"):
    """The agent's runner reported a status, such as `queued` or `stalled`."""

    verb: str


class Sent(WithMessage):
    """A line that the overseer posted after the request, as seen in the room."""

    verb: ClassVar[str]


class Chased(Sent, kind="chased"):
    verb = "chase"


class Answered(Sent, kind="answered"):
    verb = "answer"


class Amended(Sent, kind="amended"):
    verb = "amend"


class Delegated(WithMessage, kind="delegated"):
    """The assignee asked for a child assignment, as its `number`th. It opens nothing."""

    key: str
    to: str
    request: str
    number: int


class ChildReported(Sent, kind="child_reported"):
    """The assignee was told how a child ended, or why it was refused. The line's nonce is the delegation's key."""

    verb = "child"


class Restated(Sent, kind="restated"):
    verb = "request"


class CancelPosted(Sent, kind="cancel_posted"):
    verb = "cancel"


class HandoverPosted(Sent, kind="handover_posted"):
    verb = "handover"


class ClosePosted(Sent, kind="close_posted"):
    """A record line of the overseer's told the agent's side that the work is over."""

    verb = "closed"


class TermsPosted(WithMessage, kind="terms_posted"):
    """The record line that gives the terms of a request. It comes just before that request."""

    def searchable(self) -> str:
        return ""


class Prioritized(WithMessage, kind="prioritized"):
    """The record line that changes the priority of open or deferred work. The highest `revision` counts."""

    priority: str
    revision: int

    def searchable(self) -> str:
        return ""


class AwaitedPosted(WithMessage, kind="awaited_posted"):
    """The record line that tells the agent which deferred requests wait for this work."""

    by: tuple[str, ...] = ()

    def searchable(self) -> str:
        return ""


class HoldPosted(WithMessage, kind="hold_posted"):
    """The record line that has the agent's side start no further turn on this work or, with no `why`, go on."""

    why: str = ""

    def searchable(self) -> str:
        return ""


class Detailed(WithMessage, kind="detailed"):
    """The final message of the turn in which the agent gave the last word at `citation`. It goes with the result."""

    citation: str


class ReassignOrdered(WithMessage, kind="reassign_ordered"):
    to: str


class HandedOver(Expectation, WithMessage, kind="handed_over"):
    """The work passed to `agent`, by the owner's order or a `retirement`. `message` is the line that did it."""

    agent: str
    why: str


class Checked(Payload, kind="checked"):
    """The owner's check was run on the `done` at `citation`. `trouble` says why, if it could not be run."""

    citation: str
    command: str = ""
    passed: bool = False
    output: str = ""
    trouble: str | None = None


class Closed(WithMessage, kind="closed"):
    outcome: str
    judged_by: str | None = None  # Who took the message to mean this, unless it says so with a verb.
    summary: str | None = None
    checked: bool = False
    by_team: bool = False  # The last member of a team has declined.
    verdict: str | None = None  # approve or reject, if that was the agent's last word. The outcome is then `done`.

    def searchable(self) -> str:
        return f"{super().searchable()} {self.summary or ''}"


class Ruled(WithMessage, kind="ruled"):
    """The owner decided on work that has ended: `approve` or `reject` in place of a review, or `skip` it.

    It is `cancel` for work whose goal was cancelled before it was accepted.
    """

    ruling: str
    remarks: str = ""
    cancels: str | None = None  # The review or the rework that it sets aside.


class ReviewerSet(WithMessage, kind="reviewer_set"):
    """The owner named the reviewer of waiting, open or done work. If it is done, it is reviewed afresh."""

    reviewer: str


class Unattributed(WithMessage, kind="unattributed"):
    """An agent's text that no rule ties to one assignment."""


class Disregarded(WithMessage, kind="disregarded"):
    """A line that looks like a word on an assignment and is not."""

    why: str
    restate: bool = False  # Its speaker may believe that it counted, so the request is to be posted again.


class Shown(Record):
    """A line to the owner, and the version of each assignment and question that it showed, by id."""

    room: str
    line: int
    nonce: str
    versions: dict[str, str]
    waiting: list[str] = []  # Those that were waiting for the owner.


class OwnerTold(Payload, kind="owner_told"):
    """A notice was posted at the desk. It waits in the outbox for each of `targets`, while `need` still applies."""

    about: str
    key: str
    text: str
    targets: list[str] = []
    urgent: bool = False
    need: str | None = None
    obstacle: str | None = None  # Why a deferred request could not be posted.
    shown: Shown | None = None


class OwnerNamed(Payload, kind="owner_named"):
    owner: str


class RoomReset(Payload, kind="room_reset"):
    room: str
    how: str


class GapNoticed(Payload, kind="gap_noticed"):
    since: str


class UsageReported(Payload, kind="usage_reported"):
    """One turn's tokens and cost, of an agent or of the overseer's brain. `assignments` share them equally."""

    agent: str
    citation: str
    assignments: list[str] = []
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    context_tokens: int | None = None
    context_window: int | None = None


class TurnRecorded(Payload, kind="turn_recorded"):
    """An agent's runner reported what one turn ran. It is recorded for each assignment that the turn served."""

    agent: str
    citation: str
    turn: str = ""
    calls: list[str] = []  # The first and the latest of them.
    total_calls: int = 0
    active_at: str | None = None
    steered: list[str] = []  # The citations of this assignment's follow-ups that reached the turn while it ran.


class Alerted(WithMessage, kind="alerted"):
    """A runner told the owner something that belongs to no open assignment."""

    about: str
    text: str
    scope: str | None = None  # Of a brake: agent or fleet. An older runner does not say.


class StandingTickSet(WithMessage, kind="standing_tick_set"):
    agent: str
    every_seconds: float | None = None


class NoticesSettled(Payload, kind="notices_settled"):
    notices: list[int]
    target: str
    how: str


class TargetFailing(Payload, kind="target_failing"):
    """A notification target keeps failing. It is in the owner's inbox until `TargetCleared`."""

    target: str
    reason: str


class TargetCleared(Payload, kind="target_cleared"):
    """A notification target that was failing works again."""

    target: str


class OwnerSaid(WithMessage, kind="owner_said"):
    """The owner spoke to the overseer or, with `to`, straight to that agent."""

    to: str | None = None


class Handled(Payload, kind="handled"):
    citation: str
    peer: str | None = None
    did: list[str] = []
    reply: str = ""
    asked: str | None = None  # The question that the reply ends with.
    shown: Shown | None = None


class BrainFailed(Payload, kind="brain_failed"):
    text: str


class QuestionAsked(Payload, kind="question_asked"):
    """A question was put to the owner.

    For a question from the rules, `choices` says what each option does. An `offer` lapses without a notice.
    """

    id: str
    asker: str
    text: str
    options: list[str] = []
    gate: str | None = None
    urgent: bool = False
    about: str | None = None
    message: StoredMessage | None = None
    choices: list[dict[str, Any]] = []
    offer: bool = False

    def searchable(self) -> str:
        return f"{self.asker} {self.text}"


class QuestionAnswered(WithMessage, kind="question_answered"):
    id: str
    text: str
    option: int | None = None  # From 1.


class QuestionDiscussed(WithMessage, kind="question_discussed"):
    """The owner asked back about a question, or its asker replied. It answers nothing."""

    id: str


class QuestionExpired(Payload, kind="question_expired"):
    id: str


class PermissionAsked(WithMessage, kind="permission_asked"):
    """A runner holds a tool call until the owner answers. `digest` names the request in the room."""

    id: str
    digest: str
    agent: str
    tool: str
    detail: str = ""
    note: str = ""
    rules: tuple[str, ...] = ()  # What "always" would save.
    about: tuple[str, ...] = ()
    until: str

    def searchable(self) -> str:
        return f"{self.agent} {self.tool} {self.detail}"


class PermissionAnswered(WithMessage, kind="permission_answered"):
    """The owner's answer was seen in the agent's room."""

    id: str
    allow: bool = False
    always: bool = False
    reason: str = ""

    def searchable(self) -> str:
        return self.reason


class PermissionEnded(WithMessage, kind="permission_ended"):
    """The runner said what became of the call: allowed, denied, expired or withdrawn."""

    id: str
    outcome: str

    def searchable(self) -> str:
        return ""


class PermissionAwaited(WithMessage, kind="permission_awaited"):
    """An assignment waits for the request `id`, at the most until it expires."""

    id: str
    until: str

    def searchable(self) -> str:
        return ""


class PermissionSettled(WithMessage, kind="permission_settled"):
    """An assignment no longer waits for the request `id`."""

    id: str

    def searchable(self) -> str:
        return ""


class SetAside(Payload, kind="set_aside"):
    keys: list[str]
    until: str | None = None


class AgentNoted(Payload, kind="agent_noted"):
    agent: str
    status: str
    job: str | None = None
    normal_minutes: float | None = None


class PaneTyped(Payload, kind="pane_typed"):
    """The owner is about to type this into an agent's tmux pane, from the web desk."""

    agent: str
    target: str
    text: str


class Paused(Payload, kind="paused"):
    """The owner paused an agent or, with no `agent`, the fleet."""

    agent: str | None = None


class Resumed(Payload, kind="resumed"):
    """The owner lifted the pause and the brakes of an agent or, with no `agent`, of the fleet."""

    agent: str | None = None


class TurnInterrupted(Payload, kind="turn_interrupted"):
    """The owner stopped an agent's running turn. It is recorded for each assignment that the turn served."""

    agent: str


class TakenOver(Payload, kind="taken_over"):
    """The owner opened an agent's conversation in a terminal."""

    agent: str
    conversation: str


class HandedBack(Payload, kind="handed_back"):
    """That terminal closed. A takeover that was killed hands the agent back without this event."""

    agent: str


class ConversationReset(Payload, kind="conversation_reset"):
    """The owner had an agent's next turn start a new conversation."""

    agent: str


class AgentConfigured(Payload, kind="agent_configured"):
    """The owner changed an agent's entry in coop.toml. A setting whose value is None was taken out."""

    agent: str
    change: str  # added, changed or removed.
    settings: dict[str, Any] = {}


class ReportItem(Record):
    key: str  # The same for as long as this is the same piece of news.
    text: str
    id: str | None = None
    agent: str | None = None
    next_step: str | None = None
    message: str | None = None


class Swept(Payload, kind="swept"):
    since: str | None
    needs_you: list[ReportItem]
    late: list[ReportItem]
    finished: list[ReportItem]
    open: list[ReportItem]
    unattributed: list[ReportItem]
    unreachable: list[ReportItem]
    notes: list[ReportItem]
    goals: list[ReportItem] = []
    unlisted: dict[str, list[str]] = {}  # By section, the keys of the items of large goals that it leaves out.

    def total(self, section: str) -> int:
        """Count a section's items, listed or not."""
        return len(getattr(self, section)) + len(self.unlisted.get(section, ()))


class ScheduleAdded(Terms, kind="schedule_added"):
    id: str
    cron: str


class ScheduleRemoved(Payload, kind="schedule_removed"):
    id: str


class ScheduleSkipped(Payload, kind="schedule_skipped"):
    id: str
    why: str


class GoalProposed(Payload, kind="goal_proposed"):
    """A plan was put to the owner as `question`. Among its steps, a forerunner is a step's name or else an id."""

    id: str
    title: str
    digest: str  # Of the plan as it was given.
    nonce: str
    question: str | None = None
    budget: float | None = None
    steps: tuple[Deferred, ...] = ()
    keys: tuple[str | None, ...] = ()  # One for each step, by which it is known when it is imported again.


class GoalReplaced(Payload, kind="goal_replaced"):
    """A proposal was withdrawn, since a later one has some of the same steps."""

    id: str
    by: str


class GoalStarted(Payload, kind="goal_started"):
    """A goal's steps have been recorded under `ids`. `recovered` means that they came from its copy in the coop."""

    id: str
    ids: tuple[str, ...]
    recovered: bool = False


class GoalBudgetSet(WithMessage, kind="goal_budget_set"):
    id: str
    budget: float | None = None


class GoalCancelled(WithMessage, kind="goal_cancelled"):
    id: str


class GoalEnded(Payload, kind="goal_ended"):
    """A goal is `done` or `cancelled`. It ends again if any of its work is opened after this."""

    id: str
    state: str


class RetirementAsked(WithMessage, kind="retirement_asked"):
    agent: str


class Retired(WithMessage, kind="retired"):
    agent: str
    heir: str


class Move(Record):
    source: str
    to: str
    amount: int


class KarmaMoved(Payload, kind="karma_moved"):
    """Karma moved between accounts. `karma/book.py` has the accounts, and which of them each `why` may use."""

    why: str
    moves: list[Move] = []
    key: str | None = None
    purpose: str | None = None
    about: str | None = None  # A unit that shipped, or the assignment that a gift waits for.
    agents: list[str] = []  # A unit's contributors, the recipient of a gift in escrow, or whose will this is.
    value: int | None = None
    until: str | None = None
    message: StoredMessage | None = None


class KarmaNoted(WithMessage, kind="karma_noted"):
    """A karma order that moved nothing: a `will`, `split`, `page` or `balance` query, or one that was `refused`."""

    what: str
    shares: dict[str, int] = {}
    unit: str | None = None
    shown: bool = False
    reason: str | None = None


P = TypeVar("P", bound=Payload, default=Payload, covariant=True)


class Event(NamedTuple, Generic[P]):
    """One row of the journal, with its payload decoded. `stream` is its assignment's id, if it has one."""

    seq: int
    at: str
    kind: str
    stream: str | None
    actor: str
    data: P


def encode(data: Payload) -> str:
    return data.__pydantic_serializer__.to_json(data, exclude_defaults=True).decode()


def decode(kind: str, data: str) -> Payload:
    """Parse an event's stored JSON. Raises ValueError if it does not fit its kind; an unknown kind gives Unknown."""
    model = KINDS.get(kind)
    if model is None:
        return Unknown()
    payload: Payload = model.__pydantic_validator__.validate_json(data)  # The wrapper took a tenth of a replay.
    return payload
