"""The part of the fold that follows a closed assignment's commit to the target branch. Pure."""

from dataclasses import dataclass, replace

from quartermaster.journal.events import (
    Landed,
    LandingBlocked,
    LandingChecked,
    LandingFailed,
    LandOrdered,
    Payload,
    Pushed,
    WorkspaceKept,
    WorkspaceRemoved,
)

KINDS = frozenset(
    (LandOrdered, LandingChecked, LandingFailed, LandingBlocked, Pushed, Landed, WorkspaceKept, WorkspaceRemoved)
)


@dataclass(frozen=True, slots=True)
class Landing:
    """The latest event of each kind that still holds."""

    order: LandOrdered | None = None
    checked: LandingChecked | None = None
    failed: LandingFailed | None = None
    blocked: LandingBlocked | None = None
    pushed: Pushed | None = None
    landed: Landed | None = None
    kept: WorkspaceKept | None = None
    removed: WorkspaceRemoved | None = None

    def after(self, data: Payload) -> "Landing":
        """Return the state that follows one of `KINDS`."""
        match data:
            case LandOrdered():  # Whatever went wrong is tried again.
                return replace(self, order=data, failed=None, blocked=None, pushed=None)
            case LandingChecked():
                return replace(self, checked=data)
            case LandingFailed():
                return replace(self, failed=data, blocked=None)
            case LandingBlocked():
                return replace(self, blocked=data)
            case Pushed():
                return replace(self, pushed=data, blocked=None)
            case Landed():
                return replace(self, landed=data, failed=None, blocked=None)
            case WorkspaceKept():
                return replace(self, kept=data)
            case WorkspaceRemoved():
                return replace(self, removed=data, kept=None)
        return self


NOT_BEGUN = Landing()
