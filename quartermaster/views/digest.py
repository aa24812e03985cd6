"""Gather the digest: what has ended in a period and what it cost, and what waits for the owner now."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import Any, Literal

from typing_extensions import TypedDict

from coop_substrate.formats.names import OVERSEER, listed
from coop_substrate.formats.text import counted, excerpt
from coop_substrate.formats.times import iso
from quartermaster.fold import body_of
from quartermaster.ingest.catch_up import Observation
from quartermaster.journal.events import GapNoticed, RoomReset
from quartermaster.ledger import goal_progress, goal_status, goals, period
from quartermaster.ledger.acceptance import Stage
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.desk_queries import is_set_aside
from quartermaster.ledger.goal_progress import Progress
from quartermaster.ledger.owner_inbox import Need, dedupe_needs, list_needs
from quartermaster.ledger.period import Ending, Spend
from quartermaster.ledger.status_text import result_of
from quartermaster.ledger.steps import NextStep
from quartermaster.ledger.unattributed import unattributed_messages
from quartermaster.notify.notices import describe_home_news
from quartermaster.overseer import Overseer
from quartermaster.results import Unreachable


class EndedRow(TypedDict):
    id: str  # Of its latest attempt.
    agent: str
    step: str | None
    request: str
    state: str  # accepted, failed, declined, rejected, unreviewed, unlanded, cancelled or skipped.
    at: str
    text: str  # The agent's result or, if a reviewer rejected it, the remarks.
    verdict_by: str | None
    rounds: int
    landed_commit: str | None
    evidence: str
    next_step: str | None


class Work(TypedDict):
    """The work of one goal, or that outside any."""

    needs_you: list[dict[str, Any]]
    failed: list[EndedRow]
    finished: list[EndedRow]
    withdrawn: list[EndedRow]  # Cancelled or skipped.


class GoalDigest(Progress, Work):
    pass


class UnderWay(TypedDict):
    open: int
    by_agent: dict[str, int]
    late: list[str]
    waiting: int  # Requests that have not been asked yet.


class Cost(TypedDict):
    total: Spend
    agents: dict[str, Spend]
    brain: Spend | None
    unreported: list[str]  # The agents that ended work in the period, and reported no usage in it.


class Digest(TypedDict):
    ok: Literal[True]
    checked_at: str
    since: str
    goals: list[GoalDigest]
    outside_goals: Work
    under_way: UnderWay
    cost: Cost
    unreachable: list[Unreachable]
    notes: list[str]


_SENT_BACK = (Stage.REJECTED, Stage.UNLANDED)
_WITHDRAWN = (Stage.CANCELLED, Stage.SKIPPED)


def _no_work() -> Work:
    return {"needs_you": [], "failed": [], "finished": [], "withdrawn": []}


def gather(overseer: Overseer, observation: Observation, since: datetime) -> Digest:
    """Build the digest of the period from `since` until the rooms were read. Call it inside a transaction."""
    ledger, journal, now = overseer.ledger, overseer.journal, observation.at
    after_seq = period.seq_before(journal, since)
    work: dict[str | None, Work] = defaultdict(_no_work)
    ended = period.endings(ledger, after_seq)
    for ending in ended:
        stage, group = ending.acceptance.stage, work[goals.id_of_work(journal, ending.acceptance.id)]
        rows = group["finished" if stage is Stage.ACCEPTED else "withdrawn" if stage in _WITHDRAWN else "failed"]
        rows.append(_ended_row(ledger, ending))
    needs, by_goal = list_needs(overseer, with_set_aside=True), goal_status.needs_by_goal(overseer)
    hidden = {need for need in needs if is_set_aside(journal, need.key, now)}
    in_a_goal = {need for own in by_goal.values() for need in own}
    for id, own in [*by_goal.items(), (None, [need for need in needs if need not in in_a_goal])]:
        work[id]["needs_you"] = [need.as_json() for need in dedupe_needs([need for need in own if need not in hidden])]
    progress = goal_progress.since(overseer, after_seq, by_goal, also=filter(None, work))
    return {
        "ok": True,
        "checked_at": iso(now),
        "since": iso(since),
        "goals": [{**goal, **work[goal["id"]]} for goal in progress],
        "outside_goals": work[None],
        "under_way": _under_way(overseer, now),
        "cost": _cost(overseer, after_seq, ended),
        "unreachable": observation.unreachable,
        "notes": _notes(overseer, after_seq, hidden),
    }


def _ended_row(ledger: LedgerReader, ending: Ending) -> EndedRow:
    stage, id, work, review = ending.acceptance
    unposted = ledger.find_unposted(id)
    terms = work.terms if work else unposted.deferred if unposted else None
    first, seen = terms, {id}  # A rework's own request is mostly the remarks, so its first attempt names it.
    while first and first.redo_of and first.redo_of not in seen and (earlier := ledger.find(first.redo_of)):
        seen.add(earlier.id)
        first = earlier.terms
    has_verdict = stage in (Stage.ACCEPTED, Stage.REJECTED) and bool(review or (work and work.ruling))
    if stage is Stage.REJECTED:
        text = body_of(ending.message)
    else:
        text = result_of(work) if work and work.closed and work.closed.outcome != "cancelled" else ""
    next_step = NextStep("review" if stage is Stage.UNREVIEWED else "redo", id, "TEXT" * (stage in _SENT_BACK))
    return {
        "id": id,
        "agent": work.party if work else terms.party if terms else "",
        "step": first.step if first else None,
        "request": excerpt(first.request) if first else "",
        "state": stage.value,
        "at": ending.at,
        "text": excerpt(text),
        "verdict_by": ending.message.nick if has_verdict else None,
        "rounds": (terms.round if terms else None) or 1,
        "landed_commit": work.landing.landed.landed_commit if work and work.landing.landed else None,
        "evidence": ending.message.citation,
        "next_step": None if stage in (Stage.ACCEPTED, *_WITHDRAWN) else next_step.command,
    }


def _under_way(overseer: Overseer, now: datetime) -> UnderWay:
    moving = overseer.ledger.open_by_party() - Counter(work.party for work in goal_progress.owners_turn(overseer))
    in_doubt = (work for work in overseer.ledger.in_doubt(now).load() if work.turn(now) != "owner")
    return {
        "open": moving.total(),
        "by_agent": dict(moving.most_common()),
        "late": [work.id for work in in_doubt if work.late_by(now) is not None or work.past_due(now)],
        "waiting": overseer.ledger.waiting().total(),
    }


def _cost(overseer: Overseer, after_seq: int, ended: list[Ending]) -> Cost:
    turns = period.turns(overseer.journal, after_seq)
    agents = period.spend_by_agent(turns)
    brain = agents.pop(OVERSEER, None)
    workers = {
        part.agent
        for ending in ended
        for part in (ending.acceptance.work, ending.acceptance.review)
        if part and part.agent and part.closed and part.closed.outcome != "cancelled"
    }
    return {
        "total": period.spend_of(turns),
        "agents": dict(sorted(agents.items(), key=lambda agent: -(agent[1]["cost_usd"] or 0))),
        "brain": brain,
        "unreported": sorted(workers - set(agents)),
    }


def _notes(overseer: Overseer, after_seq: int, hidden: set[Need]) -> list[str]:
    """List what else bears on how complete the digest is."""
    events = sorted(
        event for kind in (GapNoticed, RoomReset) for event in overseer.journal.home_events(kind, after_seq)
    )
    notes = [describe_home_news(overseer, event) for event in events]
    if ids := {need.id for need in hidden}:
        notes.append(
            f"Left out, as you have dismissed or snoozed {'them' if len(ids) > 1 else 'it'}: {listed(ids, 5)}."
        )
    if loose := unattributed_messages(overseer.journal, None, after_seq):
        notes.append(f"{counted(len(loose), 'message')} named no assignment, and may hold a result: qm assignments")
    return notes
