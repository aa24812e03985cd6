"""Find the events that go into a proof. Each is reached through an index, so the journal's size does not matter."""

import re
from collections.abc import Container, Iterable, Iterator
from itertools import count
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from quartermaster.journal import events
from quartermaster.journal.events import Event
from quartermaster.journal.store import Journal
from quartermaster.ledger import permissions
from quartermaster.ledger.assignments import canonical_id
from quartermaster.proofs.subject import id_of, ids_within, kind_of

# These list other work: what else waited for the owner, what the desk replied, and what waits for this assignment.
_NEVER_PROVED = (events.OwnerTold, events.Handled, events.AwaitedPosted)
_WORK = "SELECT ?1 UNION SELECT id FROM assignment_index WHERE change = ?1 OR goal = ?1"


class Selection(NamedTuple):
    """A subject's events, oldest first. `shared` are those that are left out because other work has a part in them."""

    subject: str
    events: list[Event]
    shared: list[Event]


def select(journal: Journal, typed_id: str) -> Selection:
    """Find the events of an assignment, a change or a goal. Call it inside a transaction. Raises Refusal."""
    subject = canonical_id(typed_id)
    found = sorted({event.seq: event for event in _candidates(journal, subject)}.values())
    if not kind_of(subject, found):
        what = f'There is no assignment, change or goal "{one_line(typed_id, 40)}" to prove.'
        raise Refusal("unknown_id", what, command_hint="`qm search WORDS` finds one.")
    ids, selection = ids_within(subject, found), Selection(subject, [], [])
    for event in found:
        if not isinstance(event.data, _NEVER_PROVED):
            (selection.shared if _is_shared(journal, event, ids) else selection.events).append(event)
    return selection


def _candidates(journal: Journal, subject: str) -> Iterator[Event]:
    for (id,) in journal.db.execute(_WORK, (subject,)).fetchall():
        asked = [question for (question,) in journal.db.execute("SELECT id FROM questions WHERE about = ?", (id,))]
        for about in (id, *asked):
            yield from journal.events_about(about)
        for event in journal.select("stream = ?", id):
            yield event
            if isinstance(event.data, events.PermissionAwaited) and (held := permissions.find(journal, event.data.id)):
                yield from held.events


def _is_shared(journal: Journal, event: Event, ids: Container[str]) -> bool:
    """Return whether an event is also about work outside `ids`, as a turn that served two assignments is."""
    if isinstance(event.data, events.PermissionAwaited | events.PermissionSettled):
        return event.data.id not in ids
    return any(id_of(copy) not in ids for copy in (event, *_copies(journal, event)))


def _copies(journal: Journal, event: Event) -> Iterator[Event]:
    """Yield the events that record the same turn or message for other assignments. They were appended together."""
    if source := _source(event):
        for step in (-1, 1):
            for seq in count(event.seq + step, step):
                neighbour = next(journal.select("seq = ?", seq), None)
                if not neighbour or _source(neighbour) != source:
                    break
                yield neighbour


def _source(event: Event) -> str | None:
    match event.data:
        case events.TurnRecorded(citation=citation):
            return citation
        case events.Heard(message=message):
            return message.citation
    return None


def other_work_named(texts: Iterable[str], own: Container[str]) -> list[str]:
    """Return the ids of other assignments and goals that events' stored data names, in order of appearance."""
    named = (id for text in texts for id in re.findall(r"(?:(?<=\\n)|(?<![\w-]))[ag]-[0-9]+\b", text))
    return [id for id in dict.fromkeys(named) if id not in own]
