"""Quartermaster: one overseer for several agents. The names in `__all__` are the whole Python API."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from quartermaster.api import Quartermaster
    from quartermaster.results import (
        AssignmentRow,
        AssignmentsResult,
        Bound,
        CloseResult,
        DeferredResult,
        DelegateResult,
        FleetResult,
        FollowUpResult,
        HeardResult,
        Refused,
        TickResult,
    )

__all__ = [
    "AssignmentRow",
    "AssignmentsResult",
    "Bound",
    "CloseResult",
    "DeferredResult",
    "DelegateResult",
    "FleetResult",
    "FollowUpResult",
    "HeardResult",
    "Quartermaster",
    "Refused",
    "TickResult",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from quartermaster import api, results

    return getattr(api if name == "Quartermaster" else results, name)
