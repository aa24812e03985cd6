"""The events of a goal."""

from quartermaster.journal.events.base import Payload, WithMessage
from quartermaster.journal.events.work import Deferred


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
