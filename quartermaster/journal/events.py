"""Every kind of event. A kind and its fields, once released, never change meaning; fields may be added.

Times are ISO strings here and become datetimes in the fold.
"""

from typing import Any, ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict

KINDS: dict[str, type["Payload"]] = {}


class Record(BaseModel):
    # Most commands meet a few kinds only, so each schema is built on first use.
    model_config = ConfigDict(frozen=True, defer_build=True)


class Cited(Record):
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

    @property
    def place(self) -> str:
        return f"{self.room}:{self.line}"

    def follows(self, other: "Cited") -> bool:
        """By position. Both are taken to be in the same room."""
        return (self.reading, self.line) > (other.reading, other.line)


class Payload(Record):
    kind: ClassVar[str] = ""

    def __init_subclass__(cls, kind: str = "", **options: Any) -> None:
        super().__init_subclass__(**options)
        if kind:
            cls.kind = kind
            KINDS[kind] = cls

    def searchable(self) -> str:
        """The words that `qm search` finds this event by."""
        return ""


class Unknown(Payload):
    """Stands for a kind that a later release wrote."""


class WithMessage(Payload):
    message: Cited

    def searchable(self) -> str:
        return f"{self.message.nick} {self.message.text}"


class Terms(Payload):
    agent: str
    room: str
    request: str
    key: str | None = None
    expect_minutes: float | None = None
    expect_source: str | None = None
    due_at: str | None = None
    redo_of: str | None = None


class Intended(Terms, kind="intended"):
    """We are about to post a request. It opens nothing."""

    nonce: str


class Undelivered(Payload, kind="undelivered"):
    reason: str


class Opened(Terms, WithMessage, kind="opened"):
    """The request was seen in the room. `recovered` means that this journal held no intent for it."""

    recovered: bool = False


class PickedUp(Payload, kind="picked_up"):
    read_up_to: int


class Heard(WithMessage, kind="heard"):
    """The assignee's word. `verb` is None for prose; `judged_by` attributed it, if no rule could."""

    verb: str | None = None
    until: str | None = None
    judged_by: str | None = None


class Observed(WithMessage, kind="observed"):
    verb: str


class Sent(WithMessage):
    """A later line of the overseer's, as seen in the room."""

    verb: ClassVar[str]


class Chased(Sent, kind="chased"):
    verb = "chase"


class Answered(Sent, kind="answered"):
    verb = "answer"


class Amended(Sent, kind="amended"):
    verb = "amend"


class Restated(Sent, kind="restated"):
    verb = "request"


class CancelPosted(Sent, kind="cancel_posted"):
    verb = "cancel"


class Closed(WithMessage, kind="closed"):
    outcome: str
    judged_by: str | None = None  # Who took the message to mean this, unless it says so with a verb.
    summary: str | None = None

    def searchable(self) -> str:
        return f"{super().searchable()} {self.summary or ''}"


class Unattributed(WithMessage, kind="unattributed"):
    """An agent's text that no rule ties to one assignment."""


class Disregarded(WithMessage, kind="disregarded"):
    """A line that looks like a word on an assignment and is not."""

    why: str


class OwnerTold(Payload, kind="owner_told"):
    about: str
    key: str
    text: str


class OwnerNamed(Payload, kind="owner_named"):
    owner: str


class RoomReset(Payload, kind="room_reset"):
    room: str
    how: str


class GapNoticed(Payload, kind="gap_noticed"):
    since: str


class UsageReported(Payload, kind="usage_reported"):
    """One turn's use, as the agent's runner reported it. It is shared equally among `assignments`."""

    agent: str
    citation: str
    assignments: list[str] = []
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    context_tokens: int | None = None
    context_window: int | None = None


class Alerted(WithMessage, kind="alerted"):
    """A runner has something for the owner that belongs to no open assignment."""

    about: str
    text: str


class StandingTickSet(WithMessage, kind="standing_tick_set"):
    agent: str
    every_seconds: float | None = None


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


class Event(NamedTuple):
    seq: int
    at: str
    kind: str
    stream: str | None
    actor: str
    data: Payload


def decode(kind: str, data: str) -> Payload:
    """Raises ValueError if a known kind's data is not what that kind holds."""
    model = KINDS.get(kind)
    return model.model_validate_json(data) if model else Unknown()
