"""Load and query assignments from the journal. The indexes say which to fold; only events say what they are."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import cast

from coop_substrate.formats.errors import Refusal
from quartermaster.fold import Assignment, Fold, fold
from quartermaster.journal.events import (
    AgentNoted,
    Deferred,
    Dropped,
    Event,
    Intended,
    Payload,
    StoredMessage,
    Unattributed,
    Undelivered,
)
from quartermaster.journal.projections import number_of
from quartermaster.journal.store import Journal
from quartermaster.results import Usage

OPEN = "closed_seq IS NULL AND opened_seq IS NOT NULL"
CLOSED = "closed_seq IS NOT NULL"
PENDING = "closed_seq IS NULL AND pending"


def canonical_id(text: str) -> str:
    """Normalise a typed assignment id: `7`, `A-7` and `[a-7]` all become `a-7`."""
    bare = text.strip().strip("[]").lower()
    return f"a-{bare}" if re.fullmatch("[0-9]+", bare) else bare


class Ledger:
    """The assignments in a journal.

    Use it inside `reading()` or `writing()`. Folded assignments are cached for that transaction only.
    """

    def __init__(self, journal: Journal, now: Callable[[], datetime]) -> None:
        self.journal = journal
        self._now = now
        self._folded = Fold()

    @contextmanager
    def reading(self) -> Iterator[None]:
        if not self.journal.db.in_transaction:
            self._folded = Fold()
        with self.journal.reading():
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._folded = Fold()
        with self.journal.writing():
            yield

    def record(self, stream: str | None, actor: str, data: Payload) -> Event:
        """Append an event to the journal, and apply it to the cached assignment."""
        event = self.journal.append(self._now(), stream, actor, data)
        if stream in self._folded.assignments:
            self._folded.apply(event)
        return event

    def events_of(self, assignment_id: str) -> Iterator[Event]:
        return self.journal.select("stream = ?", assignment_id)

    def find(self, assignment_id: str) -> Assignment | None:
        if assignment_id not in self._folded.assignments:
            self._folded.assignments.update(fold(self.events_of(assignment_id)).assignments)
        return self._folded.assignments.get(assignment_id)

    def get(self, text: str) -> Assignment:
        """Return the assignment with this typed id. Raises Refusal for an id that was never opened."""
        assignment_id = canonical_id(text)
        if assignment := self.find(assignment_id):
            return assignment
        for event in sorted(self.events_of(assignment_id), key=lambda event: not isinstance(event.data, Dropped)):
            if isinstance(event.data, Dropped):
                raise Refusal(
                    "already_closed", f"{assignment_id} was cancelled before it was asked ({event.data.message.place})."
                )
            if isinstance(event.data, Deferred):
                withdraw = f"To withdraw it: qm close {assignment_id} --cancel"
                raise Refusal(
                    "not_asked", f"{assignment_id} has not been asked: it waits for {event.data.after}. {withdraw}"
                )
            if isinstance(event.data, Undelivered):
                raise Refusal("unknown_id", f"{assignment_id} never opened: {event.data.reason}")
        if assignment_id.startswith("q-"):
            raise Refusal("unknown_id", f'"{text[:40]}" would be a question, not an assignment. See `qm inbox`.')
        still_open = self.ids(OPEN)
        known = ", ".join(still_open[:10]) + (f" and {len(still_open) - 10} more" if len(still_open) > 10 else "")
        hint = f"Open now: {known}." if still_open else "Nothing is open."
        raise Refusal("unknown_id", f'There is no assignment "{text[:40]}". {hint}')

    def get_open(self, text: str) -> Assignment:
        assignment = self.get(text)
        if closed := assignment.closed:
            raise Refusal(
                "already_closed",
                f"{assignment.id} is closed: {closed.outcome}, at {closed.message.place}. Nothing was changed. "
                f'To take it up again: qm redo {assignment.id} "..."',
            )
        return assignment

    def ids(self, condition: str, *values: object, order: str = "+number") -> list[str]:
        """Return the ids that match `condition`, which is trusted SQL over the assignment index."""
        query = f"SELECT id FROM assignment_index WHERE {condition} ORDER BY {order}"
        return [row[0] for row in self.journal.db.execute(query, values)]

    def count(self, condition: str, *values: object) -> int:
        return int(
            self.journal.db.execute(f"SELECT count(*) FROM assignment_index WHERE {condition}", values).fetchone()[0]
        )

    def where(self, condition: str, *values: object, order: str = "+number") -> list[Assignment]:
        return list(filter(None, map(self.find, self.ids(condition, *values, order=order))))

    def open_counts(self, column: str) -> dict[str, int]:
        """Count open assignments by `agent` or by `room`. The keys are in lower case."""
        query = f"SELECT lower({column}), count(*) FROM assignment_index WHERE {OPEN} GROUP BY 1"
        return dict(self.journal.db.execute(query))

    def rooms_in_use(self) -> list[str]:
        query = f"SELECT DISTINCT room FROM assignment_index WHERE ({OPEN}) OR ({PENDING})"
        return [row[0] for row in self.journal.db.execute(query)]

    def unread(self, room: str, reading: int) -> list[tuple[str, str, int]]:
        """Return the id, agent and line of each request in this generation of the room that is not yet picked up."""
        query = f"SELECT id, agent, line FROM assignment_index WHERE {OPEN} AND unread AND room = ? AND reading = ?"
        return self.journal.db.execute(query, (room, reading)).fetchall()

    def intent(self, assignment_id: str) -> tuple[Event, Intended] | None:
        """Return the latest attempt to send the assignment's request, if any."""
        for event in self.journal.select("stream = ? AND +kind = 'intended'", assignment_id, order="seq DESC"):
            assert isinstance(event.data, Intended)
            return event, event.data
        return None

    def next_id(self, past: str) -> str:
        """Return a new id, higher than `past`, every id in the journal and every id seen in a room."""
        highest = self.journal.db.execute("SELECT coalesce(max(number), 0) FROM assignment_index").fetchone()[0]
        return f"a-{max(highest, number_of(past), int(self.journal.mark('highest_id') or 0)) + 1}"

    def usage(self, subject: str) -> Usage | None:
        """Return the token usage of an assignment, or of an agent given as `@nick`.

        None if no turn has reported any.
        """
        names = list(Usage.__annotations__)
        row = self.journal.db.execute(
            f"SELECT {', '.join(names)} FROM usage WHERE subject = ?", (subject.lower(),)
        ).fetchone()
        return cast(Usage, dict(zip(names, row, strict=True))) if row else None

    def notes(self) -> dict[str, AgentNoted]:
        """Return the latest note on each agent, by its nick in lower case."""
        return {event.data.agent.lower(): event.data for event in self.journal.home_events(AgentNoted)}

    def unattributed_messages(self, agent: str | None, after_seq: int) -> list[tuple[int, StoredMessage]]:
        """Return the messages that are still unattributed, each with its seq, oldest first."""
        condition = "seq IN (SELECT seq FROM loose_words WHERE seq > ?1 AND (?2 IS NULL OR agent = ?2))"
        found = self.journal.select(condition, after_seq, agent)
        return [(event.seq, event.data.message) for event in found if isinstance(event.data, Unattributed)]
