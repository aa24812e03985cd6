"""The `assignments` tool: list the ledger, with an exact account of what the list leaves out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import product

from pydantic import Field

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, same
from coop_substrate.formats.text import counted
from coop_substrate.formats.times import iso, parse_moment
from quartermaster.fold import Assignment, Fold, fold
from quartermaster.ingest.catch_up import Observation, catch_up_to_show
from quartermaster.ledger import deferred
from quartermaster.ledger.assignments import Ledger, Selection
from quartermaster.ledger.dead_ends import removed_agent
from quartermaster.ledger.rows import assignment_row
from quartermaster.ledger.unattributed import unattributed_messages, unattributed_row
from quartermaster.overseer import Overseer
from quartermaster.results import AssignmentRow, AssignmentsResult, LooseWord, WaitingRow
from quartermaster.tools import one_assignment
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.tools.principal import EVERYONE, MODELS
from quartermaster.tools.reports import describe_unreachable

DESCRIPTION = "List assignments, overdue first. `bound` says what is left out; `total_open` is always true."
MOST_UNATTRIBUTED = 20
ROWS_FOR_A_MODEL = 50
_MAX_SQL_INTEGER = 1 << 60


class Arguments(ToolArguments):
    include_closed: bool = False
    agent: Text | None = None
    window: int | None = Field(None, ge=1, le=_MAX_SQL_INTEGER, description="Read only the newest N events.")
    limit: int | None = Field(None, ge=0, le=_MAX_SQL_INTEGER)
    id: Text | None = Field(None, description="One, with its whole result and thread; or a goal's steps.")
    page: int | None = Field(None, ge=1, le=_MAX_SQL_INTEGER)
    since: Text | None = Field(None, description="Only what changed since: 2h or an ISO time.")


@dataclass
class _Scope:
    """The assignments that were asked for."""

    through_seq: int
    open: Selection
    closed: Selection
    changed: set[str] | None = None  # With `since`, the only ids to list.

    def lists(self, id: str) -> bool:
        return self.changed is None or id in self.changed


def _report(context: Context, arguments: Arguments, result: AssignmentsResult) -> str:
    rows: list[AssignmentRow | WaitingRow] = [*result["open"], *result["waiting"], *result["closed"]]
    lines = [f"{row['id']} {row['agent'] or row['room']}: {row['standing']}" for row in rows]
    return "\n".join([*lines, *one_assignment.describe(result), *describe_unreachable(result), result["bound"]["note"]])


@action(_report, description=DESCRIPTION, who=EVERYONE, reads_only=True)
def assignments(context: Context, arguments: Arguments) -> AssignmentsResult:
    if context.principal.role not in MODELS:
        return list_assignments(context.overseer, arguments)
    if arguments.limit is None:
        arguments = arguments.model_copy(update={"limit": ROWS_FOR_A_MODEL})
    return list_assignments(context.overseer, arguments, most_waiting=arguments.limit)


def _check_together(arguments: Arguments, as_of: datetime | None) -> None:
    """Refuse arguments of which one would have to be ignored."""
    given = {name for name, value in {**arguments.model_dump(), "as_of": as_of}.items() if value is not None}
    for name, other in [*product(("id", "since"), ("window", "as_of")), ("id", "agent"), ("id", "since")]:
        if {name, other} <= given:
            raise Refusal("bad_argument", f"Give {name} or {other}, and not both.")
    if "page" in given and "id" not in given:
        raise Refusal("bad_argument", "Only one assignment or goal has pages, so give its id. For a list, give limit.")


def list_assignments(
    overseer: Overseer,
    arguments: Arguments,
    as_of: datetime | None = None,
    *,
    most_waiting: int | None = None,
    take_closed: Callable[[Assignment, AssignmentRow], None] | None = None,
) -> AssignmentsResult:
    """List the assignments. With `as_of`, no room is read: the answer is what the journal contained at that time.

    With `take_closed`, the rows of a list of all closed work go to it instead, in any order, and none is kept.
    """
    _check_together(arguments, as_of)
    if arguments.id is not None:
        return one_assignment.read(overseer, arguments.id, arguments.page or 1)
    since = None
    if arguments.since is not None:
        since = parse_moment(arguments.since, overseer.now(), overseer.config.timezone, ahead=False)
        arguments = arguments.model_copy(update={"include_closed": True})
    observation = Observation(overseer.now()) if as_of else catch_up_to_show(overseer)
    with overseer.ledger.reading():
        listing = _Listing(overseer, arguments, observation, as_of, since, hands_out=take_closed is not None)
    if take_closed:
        listing.hand_out(take_closed)
    return listing.result(most_waiting)


class _Listing:
    """The assignments that one call has read, with the counts of those that it has not."""

    def __init__(
        self,
        overseer: Overseer,
        arguments: Arguments,
        observation: Observation,
        as_of: datetime | None,
        since: datetime | None,
        *,
        hands_out: bool,
    ) -> None:
        """Read the ledger, inside a transaction. With `hands_out`, a list of all closed work is left for `hand_out`."""
        self._overseer, self._arguments, self._observation = overseer, arguments, observation
        self._as_of, self._since, self._now = as_of, since, min(as_of or observation.at, observation.at)
        ledger, self._scope = overseer.ledger, _scope(overseer, arguments, as_of, since)
        scope = self._scope
        self._total_open = scope.open.total()
        wanted_open = sum(map(scope.lists, scope.open.ids())) if since else self._total_open
        total_closed = scope.closed.total() if arguments.include_closed else 0
        self._to_hand_out: list[str] = []
        if arguments.window:
            self._folded, self._events_unread = ledger.fold_newest(arguments.window, scope.through_seq)
        else:
            room_left = total_closed if arguments.limit is None else max(0, arguments.limit - wanted_open)
            closed_ids = scope.closed.ids(most) if (most := min(total_closed, room_left)) else []
            if hands_out and most == total_closed:
                closed_ids, self._to_hand_out = [], closed_ids
            self._folded, self._events_unread = _fold_whole(ledger, scope, scope.open.ids() + closed_ids), 0
        seen = self._wanted_of(self._folded)
        self._open = sorted((work for work in seen if not work.closed), key=lambda work: _urgency(work, self._now))
        closed = [work for work in seen if work.closed and arguments.include_closed]
        closed.sort(key=lambda work: (work.closed_at, work.opened_seq), reverse=True)
        self._shown = [work for work in self._open + closed if scope.lists(work.id)][: arguments.limit]
        self._rows_shown = len(self._shown)
        self._unseen = self._total_open + total_closed - len(self._open) - len(closed) if arguments.window else 0
        self._rows_wanted = wanted_open + total_closed - self._unseen
        self._unattributed = [] if as_of else _unattributed_rows(ledger, self._open)
        deferred_rows = [] if as_of else [request.row() for request in deferred.find_all(ledger)]
        self._waiting = [row for row in deferred_rows if self._is_wanted(row["agent"] or "") and scope.lists(row["id"])]
        self._pending = [] if as_of else ledger.pending().ids()
        self._ever_opened = bool(seen) or bool(ledger.opened(as_of_seq=scope.through_seq).ids(1))

    def hand_out(self, take: Callable[[Assignment, AssignmentRow], None]) -> None:
        """Fold the closed work that was left over one at a time, and give each row to `take`."""
        ledger = self._overseer.ledger
        for id in self._to_hand_out:  # Later events are left out of each fold, so this needs no one transaction.
            with ledger.reading():
                wanted = self._wanted_of(folded := _fold_whole(ledger, self._scope, [id]))
            self._folded.events_read += folded.events_read
            self._folded.unknown_kinds |= folded.unknown_kinds
            for work in (work for work in wanted if self._scope.lists(work.id)):
                take(work, self._row(work))
                self._rows_shown += 1

    def result(self, most_waiting: int | None) -> AssignmentsResult:
        rows, waiting = list(map(self._row, self._shown)), self._waiting[:most_waiting]
        omissions = list(self._omissions(len(waiting)))
        late = [work for work in self._open if work.late_by(self._now) is not None]
        result: AssignmentsResult = {
            "ok": True,
            "checked_at": iso(self._observation.at),
            "total_open": self._total_open,
            "overdue": [work.id for work in late if self._as_of or not removed_agent(self._overseer, work.agent)],
            "unreachable": self._observation.unreachable,
            "open": [row for row in rows if row["state"] != "closed"],
            "closed": [row for row in rows if row["state"] == "closed"],
            "waiting": waiting,
            "unattributed": self._unattributed[-MOST_UNATTRIBUTED:],
            "bound": {
                "complete": not omissions,
                "events_read": self._folded.events_read,
                "events_unread": self._events_unread,
                "assignments_unseen": self._unseen,
                "rows_omitted": self._rows_wanted - self._rows_shown,
                "unknown_kinds": sorted(self._folded.unknown_kinds),
                "note": " ".join(omissions + self._remarks(is_complete=not omissions)),
            },
        }
        if self._as_of:
            result["as_of"] = iso(self._now)
        return result

    def _is_wanted(self, agent: str) -> bool:
        return same(agent, self._arguments.agent or agent)

    def _wanted_of(self, folded: Fold) -> list[Assignment]:
        wanted = [work for work in folded.assignments.values() if self._is_wanted(work.agent)]
        for work in () if self._as_of else wanted:
            self._overseer.ledger.observe(work)
        return wanted

    def _row(self, work: Assignment) -> AssignmentRow:
        observed = self._observation.saw(work.room)
        return assignment_row(self._overseer, work, self._now, observed=observed, in_the_past=bool(self._as_of))

    def _omissions(self, waiting_shown: int) -> Iterator[str]:
        """Yield a sentence on each way in which the list is short."""
        if self._events_unread:
            read = self._folded.events_read
            hidden = f"{counted(self._unseen, 'assignment')}, {self._total_open - len(self._open):,} of them open"
            yield f"Only the newest {read:,} of {read + self._events_unread:,} events were read."
            yield f"That hides {hidden if self._unseen else 'no assignment that was asked for'}."
        if self._rows_shown != self._rows_wanted:
            yield f"{self._rows_shown:,} of {counted(self._rows_wanted, 'row')} shown; the limit left out the rest."
        if waiting_shown < len(self._waiting):
            yield f"The limit left out all but {waiting_shown:,} of the requests that wait."
        if kinds := listed(self._folded.unknown_kinds):
            yield f"Events of kinds that this version does not know were passed over: {kinds}."

    def _remarks(self, *, is_complete: bool) -> list[str]:
        """Return the sentences that say what the list covers, or why it is empty."""
        as_of, since, unattributed = self._as_of, self._since, len(self._unattributed)
        whose = f" for {self._arguments.agent}" if self._arguments.agent else ""
        remarks = [
            (not self._total_open and self._ever_opened, f"Nothing is open{whose}."),
            (not self._ever_opened, f"Nothing {'had' if as_of else 'has'} been delegated yet."),
            (self._total_open and is_complete and not since, f"All open work{whose} is listed."),
            (since, f"Only what has changed since {since and iso(since)} is listed."),
            (as_of, "This is the record as it stood then; no room was read."),
            (self._observation.unreachable, "Some rooms could not be read; their work is shown as last recorded."),
            (self._waiting, f"{counted(len(self._waiting), 'request')} held for other work, and not asked yet."),
            (self._pending, f"Still being sent, and not open yet: {', '.join(self._pending)}."),
            (
                unattributed > MOST_UNATTRIBUTED,
                f"The last {MOST_UNATTRIBUTED} of {unattributed} unattributed messages are listed.",
            ),
        ]
        return [remark for applies, remark in remarks if applies]


def _scope(overseer: Overseer, arguments: Arguments, as_of: datetime | None, since: datetime | None) -> _Scope:
    ledger, nick = overseer.ledger, arguments.agent or None
    if nick and not overseer.roster.find(nick) and not ledger.is_assigned(nick):
        overseer.roster.agent(nick)
    if since:
        closed = ledger.closed(agent=nick).changed_since(since)
        return _Scope(overseer.journal.head().seq, ledger.open(agent=nick), closed, ledger.ids_changed_since(since))
    seq = overseer.journal.seq_at(as_of) if as_of else None
    last = overseer.journal.head().seq if seq is None else seq
    return _Scope(last, ledger.open(agent=nick, as_of_seq=seq), ledger.closed(agent=nick, as_of_seq=seq))


def _fold_whole(ledger: Ledger, scope: _Scope, ids: list[str]) -> Fold:
    return fold(
        event for assignment_id in ids for event in ledger.events_of(assignment_id) if event.seq <= scope.through_seq
    )


def _urgency(assignment: Assignment, now: datetime) -> tuple[bool, float, bool, bool, int]:
    late_by = assignment.late_by(now)
    late_seconds = late_by.total_seconds() if late_by else 0.0
    return (
        late_by is None,
        -late_seconds,
        assignment.turn(now) != "owner",
        not assignment.past_due(now),
        assignment.opened_seq,
    )


def _unattributed_rows(ledger: Ledger, still_open: list[Assignment]) -> list[LooseWord]:
    """List the unattributed messages that could belong to one of these assignments."""
    oldest: dict[str, int] = {}
    for assignment in still_open:
        oldest[assignment.agent.lower()] = min(
            assignment.opened_seq, oldest.get(assignment.agent.lower(), assignment.opened_seq)
        )
    return [
        unattributed_row(said)
        for seq, said in (unattributed_messages(ledger.journal, None, min(oldest.values())) if oldest else [])
        if seq > oldest.get(said.nick.lower(), seq)
    ]
