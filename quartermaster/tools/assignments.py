"""The `assignments` tool: the ledger, with an exact account of what the list leaves out."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import Field

from coop_substrate.names import listed, same
from coop_substrate.text import counted, excerpt
from coop_substrate.times import iso
from quartermaster import waiting
from quartermaster.fold import Assignment, Fold, body_of, fold
from quartermaster.ledger import CLOSED, OPEN, PENDING, Ledger
from quartermaster.overseer import Overseer
from quartermaster.results import AssignmentsResult, LooseWord
from quartermaster.rows import row_of
from quartermaster.tick.listen import Observation, catch_up
from quartermaster.tools.arguments import Text, ToolArguments

DESCRIPTION = "List assignments, overdue first. `bound` says what the list leaves out; `total_open` is always true."
MOST_LOOSE_WORDS = 20
_MOST = 1 << 60


class Arguments(ToolArguments):
    include_closed: bool = False
    agent: Text | None = Field(None, description="Only this agent's.")
    window: int | None = Field(None, ge=1, le=_MOST, description="Fold only the newest N assignment events.")
    limit: int | None = Field(None, ge=0, le=_MOST, description="At most this many rows.")


@dataclass
class _Scope:
    """Which assignments were asked for, as conditions on the index."""

    through_seq: int
    open: str
    closed: str
    values: tuple[str, ...]


def run(overseer: Overseer, arguments: Arguments, as_of: datetime | None = None) -> AssignmentsResult:
    """With `as_of`, no room is read: the answer is what the journal held at that time."""
    observation = Observation(overseer.now()) if as_of else catch_up(overseer)
    ledger, now = overseer.ledger, min(as_of or observation.at, observation.at)
    with ledger.reading():
        scope = _scope(overseer, arguments, as_of)
        total_open = ledger.count(scope.open, *scope.values)
        total_closed = ledger.count(scope.closed, *scope.values) if arguments.include_closed else 0
        if arguments.window:
            folded, events_unread = _fold_window(ledger, scope, arguments.window)
        else:
            most_closed = (
                total_closed if arguments.limit is None else min(total_closed, max(0, arguments.limit - total_open))
            )
            folded, events_unread = _fold_whole(ledger, scope, most_closed), 0
        seen = [one for one in folded.assignments.values() if same(one.agent, arguments.agent or one.agent)]
        still_open = sorted((one for one in seen if not one.closed), key=lambda one: _urgency(one, now))
        closed = [one for one in seen if one.closed and arguments.include_closed]
        closed.sort(key=lambda one: (one.closed_at, one.opened_seq), reverse=True)
        loose = [] if as_of else _loose_words(ledger, still_open)
        held = [] if as_of else [one.row() for one in waiting.everything(ledger)]
        held = [row for row in held if same(row["agent"] or "", arguments.agent or row["agent"] or "")]
        pending = [] if as_of else ledger.ids(PENDING)
        ever_opened = bool(seen) or bool(ledger.ids(f"opened_seq <= {scope.through_seq}", order="number LIMIT 1"))

    shown = (still_open + closed)[: arguments.limit]
    rows = [row_of(overseer, one, now, observed=observation.saw(one.room)) for one in shown]
    unseen = total_open + total_closed - len(still_open) - len(closed) if arguments.window else 0
    omitted = total_open + total_closed - unseen - len(shown)
    whose = f" for {arguments.agent}" if arguments.agent else ""
    short = []
    if events_unread:
        hidden = f"{counted(unseen, 'assignment')}, {total_open - len(still_open):,} of them open"
        short.append(
            f"Only the newest {folded.events_read:,} of {folded.events_read + events_unread:,} events were read."
        )
        short.append(f"That hides {hidden if unseen else 'no assignment that was asked for'}.")
    if omitted:
        short.append(f"{len(shown):,} of {counted(len(shown) + omitted, 'row')} shown; the limit left out the rest.")
    if kinds := listed(folded.unknown_kinds):
        short.append(f"Events of kinds that this version does not know were passed over: {kinds}.")
    remarks = [
        (not total_open and ever_opened, f"Nothing is open{whose}."),
        (not ever_opened, f"Nothing {'had' if as_of else 'has'} been delegated yet."),
        (total_open and not short, f"All open work{whose} is listed."),
        (as_of, "This is the record as it stood then; no room was read."),
        (observation.unreachable, "Some rooms could not be read; their work is shown as last recorded."),
        (held, f"{counted(len(held), 'request')} held for other work, and not asked yet."),
        (pending, f"Still being sent, and not open yet: {', '.join(pending)}."),
        (
            len(loose) > MOST_LOOSE_WORDS,
            f"The last {MOST_LOOSE_WORDS} of {len(loose)} unattributed messages are listed.",
        ),
    ]
    result: AssignmentsResult = {
        "ok": True,
        "checked_at": iso(observation.at),
        "total_open": total_open,
        "overdue": [one.id for one in still_open if one.late_by(now) is not None],
        "unreachable": observation.unreachable,
        "open": [row for row in rows if row["state"] != "closed"],
        "closed": [row for row in rows if row["state"] == "closed"],
        "waiting": held,
        "unattributed": loose[-MOST_LOOSE_WORDS:],
        "bound": {
            "complete": not short,
            "events_read": folded.events_read,
            "events_unread": events_unread,
            "assignments_unseen": unseen,
            "rows_omitted": omitted,
            "unknown_kinds": sorted(folded.unknown_kinds),
            "note": " ".join(short + [note for applies, note in remarks if applies]),
        },
    }
    if as_of:
        result["as_of"] = iso(now)
    return result


def _scope(overseer: Overseer, arguments: Arguments, as_of: datetime | None) -> _Scope:
    last = overseer.journal.head().seq
    scope = _Scope(last, OPEN, CLOSED, ())
    if as_of:
        # The clock may have been set back, so the record "then" ends before the first event that is later.
        later = overseer.journal.db.execute("SELECT seq FROM events WHERE at > ? ORDER BY seq LIMIT 1", (iso(as_of),))
        last = row[0] - 1 if (row := later.fetchone()) else last
        scope = _Scope(last, f"opened_seq <= {last} AND coalesce(closed_seq > {last}, 1)", f"closed_seq <= {last}", ())
    if nick := arguments.agent:
        if not overseer.roster.find(nick) and not overseer.ledger.count("agent = ?", nick):
            overseer.roster.agent(nick)
        scope = _Scope(last, f"{scope.open} AND agent = ?", f"{scope.closed} AND agent = ?", (nick,))
    return scope


def _fold_whole(ledger: Ledger, scope: _Scope, most_closed: int) -> Fold:
    ids = ledger.ids(scope.open, *scope.values)
    if most_closed:
        ids += ledger.ids(scope.closed, *scope.values, order=f"closed_seq DESC LIMIT {most_closed}")
    return fold(event for one in ids for event in ledger.events_of(one) if event.seq <= scope.through_seq)


def _fold_window(ledger: Ledger, scope: _Scope, window: int) -> tuple[Fold, int]:
    """The fold, and how many assignment events lie before the window."""
    journal, last = ledger.journal, scope.through_seq
    newest = list(journal.select("+stream IS NOT NULL AND seq <= ?", last, order=f"seq DESC LIMIT {window}"))
    others = journal.db.execute("SELECT count(*) FROM events WHERE stream IS NULL AND +seq <= ?", (last,)).fetchone()[0]
    return fold(reversed(newest)), last - others - len(newest)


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


def _loose_words(ledger: Ledger, still_open: list[Assignment]) -> list[LooseWord]:
    """Unattributed text that could belong to one of these assignments."""
    oldest: dict[str, int] = {}
    for one in still_open:
        oldest[one.agent.lower()] = min(one.opened_seq, oldest.get(one.agent.lower(), one.opened_seq))
    return [
        {"agent": said.nick, "message": said.citation, "at": said.at, "text": excerpt(body_of(said))}
        for seq, said in (ledger.loose_words(None, min(oldest.values())) if oldest else [])
        if seq > oldest.get(said.nick.lower(), seq)
    ]
