"""The events of an assignment, from its request to its acceptance."""

from typing import ClassVar

from quartermaster.journal.events.base import Payload, WithMessage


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
    project: str | None = None
    change: str | None = None  # The id of the first assignment of the change that it makes or reviews.
    branch: str | None = None  # That change's.
    commit: str | None = None  # The one that a review is of.
    onto: str | None = None  # The commit of the target on which a rework goes on, after a failed landing.
    failed_landings: int | None = None  # How often its change has come back from the landing queue.
    reviewer_is_projects: bool | None = None  # The project's reviewer is asked only if something has changed.

    @property
    def party(self) -> str:
        """Whom it asks: the agent, or "team ROOM"."""
        return self.agent or f"team {self.room}"

    @property
    def makes_change(self) -> bool:
        """Whether it is work in a project, and not the review of such work."""
        return bool(self.project and not self.review_of)

    @property
    def holds_done(self) -> bool:
        """Whether a `done` waits for the host, to run its check or to commit its change."""
        return bool(self.check) or self.makes_change

    @property
    def forerunners(self) -> tuple[str, ...]:
        """The ids of all the assignments that it waits or waited for, in the order given."""
        return self.after_all or ((self.after,) if self.after else ())


# The terms that a request's terms line carries. Each is a field of `TermsRecord` too.
POSTED_TERMS = (
    *("check", "due_at", "due", "expect_minutes", "after", "after_all", "schedule", "redo_of", "value", "priority"),
    *("reviewer", "review_of", "round", "thread_at", "goal", "step", "parent", "requester"),
    *("ancestors", "requesters", "delegation"),
    *("project", "change", "branch", "commit", "onto", "failed_landings", "reviewer_is_projects"),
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
    commit: str | None = None  # In a project: what the host committed, and checked.
    base: str | None = None  # The commit of the target from which that starts.


class Closed(WithMessage, kind="closed"):
    outcome: str
    judged_by: str | None = None  # Who took the message to mean this, unless it says so with a verb.
    summary: str | None = None
    checked: bool = False
    by_team: bool = False  # The last member of a team has declined.
    verdict: str | None = None  # approve or reject, if that was the agent's last word. The outcome is then `done`.
    commit: str | None = None  # As in `Checked`. The two are the same if nothing has changed.
    base: str | None = None

    @property
    def has_changes(self) -> bool:
        return self.commit != self.base

    def searchable(self) -> str:
        return f"{super().searchable()} {self.summary or ''}"


class Ruled(WithMessage, kind="ruled"):
    """The owner decided on work that has ended: `approve` or `reject` in place of a review, or `skip` it.

    It is `cancel` for work whose goal was cancelled before it was accepted, and `discard` for a change given up.
    """

    ruling: str
    remarks: str = ""
    cancels: str | None = None  # The review or the rework that it sets aside.

    @property
    def is_verdict(self) -> bool:
        """Whether it stands in for a review."""
        return self.ruling in ("approve", "reject")


class ReviewerSet(WithMessage, kind="reviewer_set"):
    """The owner named the reviewer of waiting, open or done work. If it is done, it is reviewed afresh."""

    reviewer: str


class Unattributed(WithMessage, kind="unattributed"):
    """An agent's text that no rule ties to one assignment."""


class Disregarded(WithMessage, kind="disregarded"):
    """A line that looks like a word on an assignment and is not."""

    why: str
    restate: bool = False  # Its speaker may believe that it counted, so the request is to be posted again.
