"""Decide from events alone which of them belong to a subject: an assignment, a change or a goal. No I/O.

The maker of a proof and its verifier both use this, so the subject that a file names is checked like the rest of it.
"""

from collections.abc import Sequence
from typing import Literal

from quartermaster.journal.events import Event, GoalProposed, PermissionAsked, QuestionAsked, Terms

Kind = Literal["assignment", "change", "goal"]


def kind_of(subject: str, events: Sequence[Event]) -> Kind | None:
    """Return what the events show the subject to be. None if its own plan or request is not among them."""
    if any(isinstance(event.data, GoalProposed) and event.data.id == subject for event in events):
        return "goal"
    terms = [event.data for event in events if event.stream == subject and isinstance(event.data, Terms)]
    if not terms:
        return None
    return "change" if any(asked.change == subject for asked in terms) else "assignment"


def ids_within(subject: str, events: Sequence[Event]) -> set[str]:
    """Return the subject's id, and those of its assignments, questions and permission requests."""
    work = {subject} | {
        event.stream
        for event in events
        if event.stream and isinstance(event.data, Terms) and subject in (event.data.change, event.data.goal)
    }
    ids = set(work)
    for event in events:
        match event.data:
            case QuestionAsked(id=id, about=about) if about in work:
                ids.add(id)
            case PermissionAsked(id=id, about=about) if about and work.issuperset(about):
                ids.add(id)
    return ids


def id_of(event: Event) -> str:
    """Return the id of the assignment, goal, question or permission request that an event is part of, or ""."""
    return event.stream or getattr(event.data, "id", "")
