"""The events between the owner and the overseer: messages, questions, notices and reports."""

from typing import Any

from pydantic import Field

from quartermaster.journal.events.base import Payload, Record, StoredMessage, WithMessage
from quartermaster.journal.events.settings import WithChanges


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
    targets: list[str] = Field(default_factory=list)  # A plain `[]` is deep-copied, which slows a replay.
    urgent: bool = False
    need: str | None = None
    obstacle: str | None = None  # Why a deferred request could not be posted.
    shown: Shown | None = None


class OwnerNamed(WithChanges, kind="owner_named"):
    owner: str


class RoomReset(Payload, kind="room_reset"):
    room: str
    how: str


class GapNoticed(Payload, kind="gap_noticed"):
    since: str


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


class SetAside(Payload, kind="set_aside"):
    keys: list[str]
    until: str | None = None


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
    omitted: dict[str, int] = {}  # By section, how many more items there were, of which not even the key is stored.

    def left_out(self, section: str) -> int:
        """Count a section's items that are not listed."""
        return len(self.unlisted.get(section, ())) + self.omitted.get(section, 0)

    def total(self, section: str) -> int:
        """Count a section's items, listed or not."""
        return len(getattr(self, section)) + self.left_out(section)
