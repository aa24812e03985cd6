"""The `assignments` tool: list the ledger, with an exact account of what the list leaves out."""

from collections.abc import Callable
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
    ledger, now = overseer.ledger, min(as_of or observation.at, observation.at)

    def wanted_of(folded: Fold) -> list[Assignment]:
        wanted = [work for work in folded.assignments.values() if same(work.agent, arguments.agent or work.agent)]
        for work in () if as_of else wanted:
            ledger.observe(work)
        return wanted

    def row_of(work: Assignment) -> AssignmentRow:
        return assignment_row(overseer, work, now, observed=observation.saw(work.room), in_the_past=bool(as_of))

    with ledger.reading():
        scope = _scope(overseer, arguments, as_of, since)
        total_open = scope.open.total()
        wanted_open = sum(map(scope.lists, scope.open.ids())) if since else total_open
        total_closed = scope.closed.total() if arguments.include_closed else 0
        handed_out = []
        if arguments.window:
            folded, events_unread = ledger.fold_newest(arguments.window, scope.through_seq)
        else:
            most_closed = (
                total_closed if arguments.limit is None else min(total_closed, max(0, arguments.limit - wanted_open))
            )
            ids = scope.closed.ids(most_closed) if most_closed else []
            if take_closed and most_closed == total_closed:
                ids, handed_out = [], ids
            folded, events_unread = _fold_whole(ledger, scope, scope.open.ids() + ids), 0
        seen = wanted_of(folded)
        still_open = sorted(
            (assignment for assignment in seen if not assignment.closed),
            key=lambda assignment: _urgency(assignment, now),
        )
        closed = [assignment for assignment in seen if assignment.closed and arguments.include_closed]
        closed.sort(key=lambda assignment: (assignment.closed_at, assignment.opened_seq), reverse=True)
        unattributed = [] if as_of else _unattributed_rows(ledger, still_open)
        deferred_rows = [] if as_of else [request.row() for request in deferred.find_all(ledger)]
        deferred_rows = [
            row
            for row in deferred_rows
            if same(row["agent"] or "", arguments.agent or row["agent"] or "") and scope.lists(row["id"])
        ]
        pending = [] if as_of else ledger.pending().ids()
        ever_opened = bool(seen) or bool(ledger.opened(as_of_seq=scope.through_seq).ids(1))

    shown = [work for work in still_open + closed if scope.lists(work.id)][: arguments.limit]
    rows, rows_shown = list(map(row_of, shown)), len(shown)
    for id in handed_out:  # Later events are left out of each fold, so this needs no one transaction.
        with ledger.reading():
            wanted = wanted_of(one := _fold_whole(ledger, scope, [id]))
        folded.events_read += one.events_read
        folded.unknown_kinds |= one.unknown_kinds
        for work in wanted:
            if take_closed and scope.lists(work.id):
                take_closed(work, row_of(work))
                rows_shown += 1
    unseen = total_open + total_closed - len(still_open) - len(closed) if arguments.window else 0
    omitted = wanted_open + total_closed - unseen - rows_shown
    whose = f" for {arguments.agent}" if arguments.agent else ""
    omissions = []
    if events_unread:
        hidden = f"{counted(unseen, 'assignment')}, {total_open - len(still_open):,} of them open"
        omissions.append(
            f"Only the newest {folded.events_read:,} of {folded.events_read + events_unread:,} events were read."
        )
        omissions.append(f"That hides {hidden if unseen else 'no assignment that was asked for'}.")
    if omitted:
        omissions.append(
            f"{rows_shown:,} of {counted(rows_shown + omitted, 'row')} shown; the limit left out the rest."
        )
    if len(waiting := deferred_rows[:most_waiting]) < len(deferred_rows):
        omissions.append(f"The limit left out all but {len(waiting):,} of the requests that wait.")
    if kinds := listed(folded.unknown_kinds):
        omissions.append(f"Events of kinds that this version does not know were passed over: {kinds}.")
    remarks = [
        (not total_open and ever_opened, f"Nothing is open{whose}."),
        (not ever_opened, f"Nothing {'had' if as_of else 'has'} been delegated yet."),
        (total_open and not (omissions or since), f"All open work{whose} is listed."),
        (since, f"Only what has changed since {since and iso(since)} is listed."),
        (as_of, "This is the record as it stood then; no room was read."),
        (observation.unreachable, "Some rooms could not be read; their work is shown as last recorded."),
        (deferred_rows, f"{counted(len(deferred_rows), 'request')} held for other work, and not asked yet."),
        (pending, f"Still being sent, and not open yet: {', '.join(pending)}."),
        (
            len(unattributed) > MOST_UNATTRIBUTED,
            f"The last {MOST_UNATTRIBUTED} of {len(unattributed)} unattributed messages are listed.",
        ),
    ]
    result: AssignmentsResult = {
        "ok": True,
        "checked_at": iso(observation.at),
        "total_open": total_open,
        "overdue": [
            assignment.id
            for assignment in still_open
            if assignment.late_by(now) is not None and (as_of or not removed_agent(overseer, assignment.agent))
        ],
        "unreachable": observation.unreachable,
        "open": [row for row in rows if row["state"] != "closed"],
        "closed": [row for row in rows if row["state"] == "closed"],
        "waiting": waiting,
        "unattributed": unattributed[-MOST_UNATTRIBUTED:],
        "bound": {
            "complete": not omissions,
            "events_read": folded.events_read,
            "events_unread": events_unread,
            "assignments_unseen": unseen,
            "rows_omitted": omitted,
            "unknown_kinds": sorted(folded.unknown_kinds),
            "note": " ".join(omissions + [note for applies, note in remarks if applies]),
        },
    }
    if as_of:
        result["as_of"] = iso(now)
    return result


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
