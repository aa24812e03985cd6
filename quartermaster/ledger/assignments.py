"""Load and query assignments from the journal. The indexes say which to fold; only events say what they are."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple, cast

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import iso
from coop_substrate.protocol.records import TermsRecord
from quartermaster.fold import Activity, Assignment, Fold, UnpostedRequest, Wait, fold
from quartermaster.journal.attention_projections import DUE_IDS
from quartermaster.journal.events import (
    AgentNoted,
    Event,
    Intended,
    Payload,
    StoredMessage,
    WithMessage,
)
from quartermaster.journal.projections import IS_OPEN, number_of
from quartermaster.journal.schema import ANNOUNCED_THROUGH
from quartermaster.journal.store import Journal
from quartermaster.ledger import backlog
from quartermaster.ledger.fold_cache import FoldCache
from quartermaster.results import Usage

ActivityOf = Callable[[str], Mapping[str, Activity]]  # From a nick to what its latest turn shows, by assignment.
TakersIn = Callable[[str], list[str]]  # From a room to those of its agents that could take work now.

_MOST_REMEMBERED = 10_000
_PENDING = "closed_seq IS NULL AND pending = 1"
_OPEN_INDEX = "assignment_index INDEXED BY assignments_open"
_UNREAD = "assignment_index INDEXED BY assignments_unread"
_CHANGED_SINCE = "SELECT stream FROM events WHERE at >= ? AND +stream NOTNULL AND +kind != 'owner_told'"
_NEWS = """SELECT 1 FROM events WHERE seq > ? AND kind NOT IN ('picked_up', 'usage_reported', 'turn_recorded',
'owner_told', 'settings_changed')
AND NOT (kind = 'heard' AND coalesce(json_extract(data, '$.verb'), '') IN ('ack', 'progress')) LIMIT 1"""


def canonical_id(text: str) -> str:
    """Normalise a typed assignment id: `7`, `A-7` and `[a-7]` all become `a-7`."""
    bare = text.strip().strip("[]").lower()
    return f"a-{bare}" if re.fullmatch("[0-9]+", bare) else bare


class Selection(NamedTuple):
    """The assignments that one of the ledger's queries names. Nothing is read until a method is called."""

    ledger: "LedgerReader"
    condition: str
    values: tuple[object, ...]
    order: str

    def ids(self, limit: int = -1) -> list[str]:
        query = f"SELECT id FROM assignment_index WHERE {self.condition} ORDER BY {self.order} LIMIT {limit}"
        return [row[0] for row in self.ledger.journal.db.execute(query, self.values)]

    def total(self) -> int:
        query = f"SELECT count(*) FROM assignment_index WHERE {self.condition}"
        return int(self.ledger.journal.db.execute(query, self.values).fetchone()[0])

    def split_by_goal(self) -> tuple["Selection", "Selection"]:
        """Return those that belong to a goal, and the others."""
        of_goals, others = (f"{self.condition} AND +goal {test}" for test in ("NOTNULL", "ISNULL"))
        return self._replace(condition=of_goals), self._replace(condition=others)

    def changed_since(self, moment: datetime) -> "Selection":
        condition = f"({self.condition}) AND id IN ({_CHANGED_SINCE})"
        return self._replace(condition=condition, values=(*self.values, iso(moment)))

    def among(self, ids: Iterable[str]) -> "Selection":
        condition = f"({self.condition}) AND id IN (SELECT value FROM json_each(?))"
        return self._replace(condition=condition, values=(*self.values, json.dumps(list(ids))))

    def rooms(self) -> list[str]:
        query = f"SELECT DISTINCT room FROM assignment_index WHERE {self.condition}"
        return [row[0] for row in self.ledger.journal.db.execute(query, self.values)]

    def load(self, limit: int = -1) -> list[Assignment]:
        """Fold and return the assignments."""
        return list(filter(None, map(self.ledger.find, self.ids(limit))))


class LedgerReader:
    """The queries on the assignments in a journal.

    Use it inside a transaction. Folded assignments are cached for that transaction only.
    """

    def __init__(
        self, journal: Journal, activity_of: ActivityOf | None = None, takers_in: TakersIn | None = None
    ) -> None:
        """Without the last two, as for a journal alone, no tool activity is known, and no team is busy."""
        self.journal = journal
        self._activity_of = activity_of
        self._takers_in = takers_in
        self._closed_waits: dict[str, list[Wait]] = {}  # By the chain hash of the close, which fixes them for good.
        self._fold_cache = FoldCache(journal)
        self._forget()

    def _forget(self) -> None:
        self._folded = Fold()
        self._loaded: set[str] = set()
        self._activity: dict[str, Mapping[str, Activity]] = {}
        self._takers: dict[str, list[backlog.Availability]] = {}

    @contextmanager
    def reading(self) -> Iterator[None]:
        if not self.journal.db.in_transaction:
            self._forget()
        with self.journal.reading():
            yield

    @property
    def unknown_kinds(self) -> set[str]:
        """The kinds of event that this transaction has met, and that this version does not know."""
        return self._folded.unknown_kinds

    def events_of(self, assignment_id: str) -> Iterator[Event]:
        return self.journal.select("stream = ?", assignment_id)

    def ids_changed_since(self, moment: datetime) -> set[str]:
        """Return the ids of the work that has an event at or after this moment, other than a notice to the owner."""
        return {id for (id,) in self.journal.db.execute(_CHANGED_SINCE, (iso(moment),))}

    def find(self, assignment_id: str) -> Assignment | None:
        return self._load(assignment_id).assignments.get(assignment_id)

    def find_unposted(self, assignment_id: str) -> UnpostedRequest | None:
        return self._load(assignment_id).unposted.get(assignment_id)

    def _load(self, assignment_id: str) -> Fold:
        if assignment_id not in self._loaded:
            self._loaded.add(assignment_id)
            self._fold_cache.fold_into(self._folded, assignment_id)
            if assignment := self._folded.assignments.get(assignment_id):
                self.observe(assignment)
        return self._folded

    def observe(self, assignment: Assignment) -> None:
        """Give an assignment its last tool activity or, while it is unclaimed, how its team stands.

        Each agent's latest turn, and each team, is looked at once in a transaction.
        """
        if not (assignment.agent or assignment.closed):
            assignment.team_wait = backlog.team_wait(assignment, self._team_in(assignment.room))
        if not self._activity_of:
            return
        if not assignment.closed and assignment.agent not in self._activity:
            self._activity[assignment.agent] = self._activity_of(assignment.agent)
        seen = None if assignment.closed else self._activity[assignment.agent].get(assignment.id)
        recorded = assignment.recorded_active_at
        assignment.activity = seen or (Activity(recorded, in_a_turn=False) if recorded else None)

    def _team_in(self, room: str) -> list[backlog.Availability]:
        if self._takers_in and room not in self._takers:
            self._takers[room] = [
                backlog.availability(nick, self.open(agent=nick).load() + self.closed(agent=nick).load(1))
                for nick in self._takers_in(room)
            ]
        return self._takers.get(room, [])

    def waits_of(self, assignment_id: str) -> list[Wait]:
        """Return an assignment's waits. Those of closed work are remembered, since each new request needs dozens."""
        query = "SELECT hash FROM assignment_index JOIN events ON seq = closed_seq WHERE id = ?"
        (close,) = self.journal.db.execute(query, (assignment_id,)).fetchone() or ("",)
        if close in self._closed_waits:
            return self._closed_waits[close]
        waits = work.waits if (work := self.find(assignment_id)) else []
        if len(self._closed_waits) >= _MOST_REMEMBERED:
            self._closed_waits.clear()
        if close:
            self._closed_waits[close] = waits
        return waits

    def posted_terms(self, assignment_id: str, request_nonce: str) -> TermsRecord | None:
        """Return the terms that were posted for the request with this nonce."""
        found = self.find(assignment_id) or self.find_unposted(assignment_id)
        return found.posted_terms.get(request_nonce) if found else None

    def get(self, text: str) -> Assignment:
        """Return the assignment with this typed id. Raises Refusal for an id that was never opened."""
        assignment_id = canonical_id(text)
        if assignment := self.find(assignment_id):
            return assignment
        request = self.find_unposted(assignment_id) or UnpostedRequest(assignment_id)
        if request.dropped:
            place = request.dropped.message.place
            raise Refusal("already_closed", f"{assignment_id} was cancelled before it was asked ({place}).")
        if request.deferred:
            withdraw = f"To withdraw it: qm close {assignment_id} --cancel"
            awaited = " and ".join(request.deferred.forerunners)
            raise Refusal(
                "not_asked", f"{assignment_id} has not been asked: it waits for {awaited}.", command_hint=withdraw
            )
        if request.undelivered:
            raise Refusal("unknown_id", f"{assignment_id} never opened.", command_hint=request.undelivered.reason)
        if assignment_id.startswith("q-"):
            raise Refusal(
                "unknown_id", f'"{text[:40]}" would be a question, not an assignment.', command_hint="See `qm inbox`."
            )
        if assignment_id.startswith("g-"):
            raise Refusal(
                "unknown_id", f'"{text[:40]}" would be a goal, not an assignment.', command_hint="See `qm goal list`."
            )
        if assignment_id.startswith("p-"):
            how = "It is answered with `qm allow` or `qm deny`."
            raise Refusal(
                "unknown_id", f'"{text[:40]}" would be a permission request, not an assignment.', command_hint=how
            )
        still_open = self.open().ids()
        known = ", ".join(still_open[:10]) + (f" and {len(still_open) - 10} more" if len(still_open) > 10 else "")
        hint = f"Open now: {known}." if still_open else "Nothing is open."
        raise Refusal("unknown_id", f'There is no assignment "{text[:40]}". {hint}')

    def get_open(self, text: str, *, redo_with: str = '"..."') -> Assignment:
        """Return an open assignment. The refusal of a closed one suggests `qm redo`, with these arguments."""
        assignment = self.get(text)
        if closed := assignment.closed:
            raise Refusal(
                "already_closed",
                f"{assignment.id} is closed: {closed.outcome}, at {closed.message.place}. Nothing was changed.",
                command_hint=f"To redo it: qm redo {assignment.id} {redo_with}",
            )
        return assignment

    def open(self, *, agent: str | None = None, room: str | None = None, as_of_seq: int | None = None) -> Selection:
        """Select the open assignments, in the order of their ids. With `as_of_seq`, those open at that event."""
        then = f"opened_seq <= {as_of_seq} AND coalesce(closed_seq > {as_of_seq}, 1)"
        return self._select(IS_OPEN if as_of_seq is None else then, agent=agent, room=room)

    def closed(self, *, agent: str | None = None, after_seq: int = 0, as_of_seq: int | None = None) -> Selection:
        """Select the assignments that closed after one event and by another, the latest first."""
        by = "" if as_of_seq is None else f" AND closed_seq <= {as_of_seq}"
        return self._select(f"closed_seq > {after_seq}{by}", "closed_seq DESC", agent=agent)

    def opened(self, *, agent: str | None = None, as_of_seq: int | None = None) -> Selection:
        """Select the assignments that have ever opened, the newest first."""
        condition = "opened_seq" if as_of_seq is None else f"opened_seq <= {as_of_seq}"
        return self._select(f"{condition} AND waiting = 0", "number DESC", agent=agent)

    def in_doubt(self, now: datetime) -> Selection:
        """Select the open assignments that may be late, be the owner's turn, or call for a post. No other is."""
        return Selection(self, f"id IN ({DUE_IDS})", (now.timestamp(),), "+number")

    def parked(self, agent: str) -> Selection:
        """Select the open assignments that an agent's runner has at some time queued or held."""
        was_parked = "(SELECT was_parked FROM attention WHERE id = assignment_index.id)"
        return self._select(f"{IS_OPEN} AND {was_parked}", agent=agent)

    def named(self, ids: Iterable[str]) -> Selection:
        """Select these assignments, in the order of their ids."""
        return Selection(self, "id IN (SELECT value FROM json_each(?))", (json.dumps(list(ids)),), "+number")

    def oldest_open(self, most: int) -> list[str]:
        """Return the ids of the assignments that have been open for longest."""
        query = "SELECT id FROM attention ORDER BY opened_seq LIMIT ?"
        return [id for (id,) in self.journal.db.execute(query, (most,))]

    def open_in_goal(self, goal: str) -> Selection:
        return self._select("+closed_seq IS NULL AND opened_seq", goal=goal)

    def maybe_checking(self) -> Selection:
        """Select the open assignments that may have a `done` waiting for its check or its commit."""
        return Selection(self, f"id IN ({DUE_IDS}) AND +has_check", (0,), "+number")

    def waiting(self, *, agent: str | None = None) -> Selection:
        """Select the deferred requests."""
        return self._select("waiting = 1", agent=agent)

    def redos_of(self, assignment_id: str) -> Selection:
        """Select the assignments that have taken this one up again, the newest first."""
        return self._select("(opened_seq OR waiting)", "+number DESC", redo_of=assignment_id)

    def reviews_of(self, assignment_id: str) -> Selection:
        """Select the reviews that have been asked of this assignment, the newest first."""
        return self._select("opened_seq", "+number DESC", review_of=assignment_id)

    def children_of(self, assignment_id: str) -> Selection:
        """Select the assignments that agents have asked for this one, and their reworks, the oldest first."""
        return self._select("opened_seq", parent=assignment_id)

    def awaiting_review_step(self) -> Selection:
        """Select the done work that needs a review or a rework to be posted, or else the owner's decision."""
        return self._select("id IN (SELECT id FROM reviewed WHERE due = 1)")

    def attempts_in(self, change: str) -> Selection:
        """Select the assignments that have worked on a change, the oldest first."""
        return self._select("opened_seq AND +review_of ISNULL", "+number", change=change)

    def live_changes(self, *, closed_only: bool = False, failed_only: bool = False) -> list[str]:
        """Return the ids of the changes whose workspace has yet to be removed.

        `closed_only` leaves out those with an open attempt, and `failed_only` all that have not failed to land.
        """
        is_open = "SELECT 1 FROM assignment_index WHERE change = changes.id AND +closed_seq ISNULL"
        conditions = [
            "live = 1",
            *(["failed = 1"] if failed_only else []),
            *([f"NOT EXISTS ({is_open} AND +opened_seq AND +review_of ISNULL)"] if closed_only else []),
        ]
        return [id for (id,) in self.journal.db.execute(f"SELECT id FROM changes WHERE {' AND '.join(conditions)}")]

    def pending(self) -> Selection:
        """Select the requests that are being sent, whose outcome is not known yet."""
        return self._select(_PENDING)

    def owed(self) -> Selection:
        """Select the closed assignments of which the owner or the agent is yet to be told."""
        return self._select("owed = 1")

    def unannounced(self) -> Selection:
        """Select the assignments whose close the room does not show yet."""
        return self._select(f"unannounced = 1 AND closed_seq > {int(self.journal.mark(ANNOUNCED_THROUGH) or 0)}")

    def unpaid(self) -> Selection:
        """Select the assignments that are done, and whose value in karma has not been paid."""
        return self._select("unpaid = 1")

    def unfinished_from(self, schedule: str) -> Selection:
        """Select what a schedule has asked that is open, or still being sent."""
        return self._select(f"(({IS_OPEN}) OR ({_PENDING}))", schedule=schedule)

    def id_with_nonce(self, nonce: str) -> str:
        """Return the id of the request that has this nonce, posted or not. Empty if there is none."""
        return "".join(self._select("1", nonce=nonce).ids(1))

    def is_pending(self, assignment_id: str) -> bool:
        return bool(self._select(_PENDING, id=assignment_id).ids())

    def is_unread(self, assignment_id: str) -> bool:
        return bool(self._select("unread", id=assignment_id).ids())

    def is_assigned(self, agent: str, assignment_id: str | None = None) -> bool:
        """Return whether this assignment, or else any, is the agent's. It need not be open."""
        return bool(self._select("1", agent=agent, id=assignment_id).ids(1))

    def _select(self, condition: str, order: str = "+number", **equal: str | None) -> Selection:
        given = {column: value for column, value in equal.items() if value is not None}
        condition = " AND ".join([condition, *(f"{column} = ?" for column in given)])
        return Selection(self, condition, tuple(given.values()), order)

    def open_counts(self, column: str) -> dict[str, int]:
        """Count open assignments by `agent` or by `room`. The keys are in lower case."""
        query = f"SELECT lower({column}), count(*) FROM assignment_index WHERE {IS_OPEN} GROUP BY 1"
        return dict(self.journal.db.execute(query))

    def open_by_party(self) -> Counter[str]:
        """Count open assignments by agent or, while nobody has claimed them, by "team ROOM"."""
        counts = Counter({agent: self.open(agent=agent).total() for agent in self.agents_with_open_work()})
        return counts + Counter(work.party for work in self.open(agent="").load())

    def places_of_open_work(self) -> Iterator[tuple[str, str, int]]:
        """Yield each agent, room and reading of that room in which a request is open. A team's agent is ""."""
        for agent in ("", *self.agents_with_open_work()):
            for room in self.distinct("room", _OPEN_INDEX, f"{IS_OPEN} AND agent = ?", agent):
                there = f"{IS_OPEN} AND agent = ? AND room = ?"
                for reading in self.distinct("reading", _OPEN_INDEX, there, agent, room, above=0):
                    yield agent, room, reading

    def rooms_in_use(self) -> list[str]:
        """Return the rooms of the work that is open or being sent."""
        rooms = [room for _, room, _ in self.places_of_open_work()]
        return sorted({room.lower(): room for room in (*self.pending().rooms(), *rooms)}.values(), key=str.lower)

    def agents_with_unread(self, room: str, reading: int) -> list[str]:
        """Return the agents that have not picked up some request in this generation of the room."""
        return list(self.distinct("agent", _UNREAD, "unread = 1 AND room = ? AND reading = ?", room, reading))

    def unread_through(self, room: str, reading: int, agent: str, line: int) -> list[str]:
        """Return the ids of an agent's requests up to this line that are not recorded as picked up."""
        condition = f"{IS_OPEN} AND unread = 1 AND room = ? AND reading = ? AND agent = ? AND line <= ?"
        found = self.journal.db.execute(f"SELECT id FROM {_UNREAD} WHERE {condition}", (room, reading, agent, line))
        return [id for (id,) in found]

    def distinct(self, column: str, table: str, condition: str, *values: object, above: object = "") -> Iterator[Any]:
        """Yield a column's values `above` one, with one seek for each, where SELECT DISTINCT would visit every row."""
        query = f"SELECT min({column}) FROM {table} WHERE {condition} AND {column} > ?"
        while above := self.journal.db.execute(query, (*values, above)).fetchone()[0]:
            yield above

    def agents_with_open_work(self) -> list[str]:
        return list(self.distinct("agent", _OPEN_INDEX, IS_OPEN))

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

    def has_run_since(self, nick: str, seq: int) -> bool:
        """Return whether the agent has reported the usage of a later turn than the one that caused this event.

        That turn's own usage is the next event, but for the record of what it ran.
        """
        own = "SELECT seq FROM events WHERE seq > ?2 AND +kind != 'turn_recorded' ORDER BY seq LIMIT 1"
        query = f"SELECT 1 FROM usage WHERE subject = ?1 AND seq > ({own})"
        return self.journal.db.execute(query, (f"@{nick.lower()}", seq)).fetchone() is not None

    def word_cited(self, assignment_id: str, citation: str) -> tuple[int, StoredMessage] | None:
        """Return the seq and the journal's copy of a word on this assignment, or of an unattributed message."""
        words = "stream = ?1 AND kind IN ('heard', 'closed')"
        condition = f"({words}) OR seq = (SELECT seq FROM loose_words WHERE citation = ?2)"
        for event in self.journal.select(condition, assignment_id, citation):
            if isinstance(event.data, WithMessage) and event.data.message.citation == citation:
                return event.seq, event.data.message
        return None

    def fold_newest(self, count: int, as_of_seq: int) -> tuple[Fold, int]:
        """Fold only the newest events of assignments. Return the fold, and how many such events lie before them."""
        newest = list(
            self.journal.select("+stream IS NOT NULL AND seq <= ?", as_of_seq, order=f"seq DESC LIMIT {count}")
        )
        query = "SELECT count(*) FROM events WHERE stream IS NULL AND +seq <= ?"
        others = self.journal.db.execute(query, (as_of_seq,)).fetchone()[0]
        return fold(reversed(newest)), as_of_seq - others - len(newest)

    def has_news_after(self, seq: int) -> bool:
        """Return whether any later event could call for a post. A mere sign of life never does."""
        return self.journal.db.execute(_NEWS, (seq,)).fetchone() is not None

    def notes(self) -> dict[str, AgentNoted]:
        """Return the latest note on each agent, by its nick in lower case."""
        return {event.data.agent.lower(): event.data for event in self.journal.home_events(AgentNoted)}


class Ledger(LedgerReader):
    """The queries, and recording events."""

    def __init__(
        self,
        journal: Journal,
        now: Callable[[], datetime],
        activity_of: ActivityOf | None = None,
        takers_in: TakersIn | None = None,
    ) -> None:
        super().__init__(journal, activity_of, takers_in)
        self._now = now

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._forget()
        with self.journal.writing():
            yield

    def record(self, stream: str | None, actor: str, data: Payload) -> Event:
        """Append an event to the journal, and apply it to the cached assignment."""
        event = self.journal.append(self._now(), stream, actor, data)
        if stream in self._loaded:
            self._folded.apply(event)
        return event

    def reserve_id(self, assignment_id: str) -> None:
        """Keep an id from being given out, unless it is absurdly high."""
        if int(self.journal.mark("highest_id") or 0) < (number := number_of(assignment_id)) < 10**9:
            self.journal.set_mark("highest_id", number)
