"""The sweep: a report on the state of all work, which is stored and announced only if it contains news."""

import json
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, OVERSEER
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import format_duration, iso
from quartermaster.checkpoints import signing
from quartermaster.disk.prunable import expire_large_outputs
from quartermaster.fold import Assignment, body_of
from quartermaster.ingest.catch_up import Observation, catch_up
from quartermaster.ingest.traffic import describe_traffic, reset_traffic_counts
from quartermaster.journal.events import Event, GapNoticed, Landed, ReportItem, RoomReset, Swept
from quartermaster.ledger import goal_progress, goal_status, goals, landing_text, reviews, status_text
from quartermaster.ledger.acceptance import IMPASSES
from quartermaster.ledger.owner_inbox import list_needs, open_questions
from quartermaster.ledger.unattributed import unattributed_messages
from quartermaster.notify import notices
from quartermaster.overseer import Overseer

MOST_LISTED = 100
MOST_OF_A_GOAL = 5  # In each section.
SHORT_SECTION = 20  # A stored section is filled up to this length with items that have not changed.
# Work with no normal is never late, but a silence this long is worth a mention, once.
LONG_SILENCE = timedelta(days=1)
_NOT_NEWS = ""
_LANDED_SINCE = "seq > ? AND +kind = ?"
_GOAL_SECTIONS = {"needs_you": "waiting for you", "late": "late", "finished": "finished", "open": "under way"}
_SECTIONS_OF_OPEN_WORK = ("needs_you", "late", "open")
_KEYS_MARK = "sweep_keys"  # The seq of the last stored report, and the keys of all its items, stored or not.


def sweep(overseer: Overseer) -> dict[str, Any]:
    """Catch up and build the report. If it has news, record it, tell the owner and sign a checkpoint.

    Large outputs that are due expire now.
    """
    expire_large_outputs(overseer)  # First, since on a full disk nothing else can be done.
    with overseer.home.lock("tick"):
        observation = catch_up(overseer)
        with overseer.ledger.writing():
            last = overseer.journal.latest(Swept)
            report = _with_goals(overseer, _build_report(overseer, observation, last), last.seq if last else 0)
            known = _known_keys(overseer, last) if last else set()
            # A room that has come back is news too: otherwise its next outage would pass as the same one.
            recovered = any(key.startswith("unreachable ") for key in known - _keys(report))
            if news := bool(_keys(report) - known) or recovered:
                event = overseer.ledger.record(None, OVERSEER, _abridged(overseer, report, known))
                overseer.journal.set_mark(_KEYS_MARK, json.dumps([event.seq, sorted(_keys(report))]))
                reset_traffic_counts(overseer)
                overseer.journal.set_mark(signing.DUE_MARK, "")
            overseer.journal.set_mark("last_sweep", iso(observation.at))
        result = {"ok": True, "at": iso(observation.at), "news": news, **_as_json(report)}
        try:
            if observation.saw(DESK):
                notices.tell_home_news(overseer)
        except Refusal as refusal:
            result["unreachable"].append(_unreachable(DESK, refusal.code, refusal.reason).model_dump())
        signing.make_if_due(overseer)
        with overseer.ledger.reading():
            return result | {"head": str(overseer.journal.head())}


def earlier_reports(overseer: Overseer, most: int) -> list[dict[str, Any]]:
    """Return up to `most` stored reports, newest first. Empty if no sweep has had news yet."""
    journal = overseer.journal
    with journal.reading():
        events = list(islice(journal.home_events(Swept, newest_first=True), most))
        return [
            {"at": event.at, "news": True, **_as_json(event.data), "head": str(journal.anchor_at(event.seq))}
            for event in events
        ]


def _as_json(report: Swept) -> dict[str, Any]:
    unlisted = {section: report.left_out(section) for section in (*report.unlisted, *report.omitted)}
    return report.model_dump(exclude={"omitted"}) | {"unlisted": unlisted}


def _known_keys(overseer: Overseer, last: Event[Swept]) -> set[str]:
    """Return the keys of all that the last stored report covered. One from an earlier release holds them itself."""
    seq, keys = json.loads(overseer.journal.mark(_KEYS_MARK) or "[0, []]")
    return set(keys) if seq == last.seq else _keys(last.data)


def _abridged(overseer: Overseer, report: Swept, known: set[str]) -> Swept:
    """Return a report as it is stored: of the open work, what has changed since the last one and a count of the rest.

    News goes before other changes. A short section is stored whole.
    """
    active = overseer.ledger.ids_changed_since(datetime.fromisoformat(report.since)) if report.since else set()
    stored, unlisted, omitted, notes = {}, dict(report.unlisted), {}, list(report.notes)
    for section in _SECTIONS_OF_OPEN_WORK:
        items: list[ReportItem] = getattr(report, section)
        news = [place for place, item in enumerate(items) if item.key != _NOT_NEWS and item.key not in known]
        changed = dict.fromkeys([*news, *(place for place, item in enumerate(items) if item.id in active)])
        by_interest = list(changed | dict.fromkeys(range(len(items))))
        stored[section] = [items[n] for n in sorted(by_interest[: min(max(len(changed), SHORT_SECTION), MOST_LISTED)])]
        if dropped := len(items) - len(stored[section]):
            text = f"Not kept in this report: {dropped:,} more, {_GOAL_SECTIONS[section]}."
            notes.append(ReportItem(key=_NOT_NEWS, text=text, next_step="qm sweep"))
        if count := dropped + len(unlisted.pop(section, ())):
            omitted[section] = count
    return report.model_copy(update={**stored, "unlisted": unlisted, "omitted": omitted, "notes": notes})


def _keys(report: Swept) -> set[str]:
    sections = (value for _, value in report if isinstance(value, list))
    return {item.key for section in sections for item in section}.union(*report.unlisted.values()) - {_NOT_NEWS}


def _unreachable(room: str, code: str, reason: str) -> ReportItem:
    return ReportItem(key=f"unreachable {room} {code}", text=reason)


def _build_report(overseer: Overseer, observation: Observation, last: Event | None) -> Swept:
    ledger, after_seq = overseer.ledger, last.seq if last else 0
    sections: dict[str, list[ReportItem]] = {"needs_you": [], "late": [], "open": []}
    owner_needs = list_needs(overseer)
    for need in owner_needs:
        if not need.id.startswith("a-") or need.kind in ("stranded", *IMPASSES, *landing_text.KINDS):
            sections["needs_you"].append(
                ReportItem(key=need.key, id=need.id, agent=need.agent, text=need.text, next_step=need.command)
            )
    for assignment in ledger.open().load():
        if {need.id for need in owner_needs} & set(assignment.permissions_awaited(observation.at)):
            continue  # Its permission request is listed instead.
        section, item = _open_item(overseer, observation, assignment)
        if item.key.startswith("held ") and assignment.id not in {need.id for need in owner_needs}:
            if assignment.id in {question.asked.about for question in open_questions(overseer)}:
                continue  # Its question is listed instead.
            section, item = "open", item.model_copy(update={"key": _NOT_NEWS, "text": f"{item.text} (set aside)"})
        sections[section].append(item)
    of_goals, others = ledger.closed(after_seq=after_seq).split_by_goal()  # So that a large goal crowds nothing out.
    closed = [*others.load(MOST_LISTED), *of_goals.load()]
    # A change may land long after its close.
    landed = [ledger.get(event.stream or "") for event in ledger.journal.select(_LANDED_SINCE, after_seq, Landed.kind)]
    news = (reviews.as_news(ledger, assignment) for assignment in (*reversed(landed[-MOST_LISTED:]), *closed))
    finished = list({work.id: work for work in news if work}.values())
    unattributed = unattributed_messages(ledger.journal, None, after_seq)
    home_news = sorted(
        event for kind in (GapNoticed, RoomReset) for event in overseer.journal.home_events(kind, after_seq)
    )
    notes = [
        ReportItem(key=f"note {event.seq}", text=notices.describe_home_news(overseer, event)) for event in home_news
    ]
    if traffic := describe_traffic(overseer, last):
        notes.append(ReportItem(key=_NOT_NEWS, text=traffic, next_step="qm search WORDS"))
    for total, what, command in (
        (others.total(), "finished", "qm assignments --all"),
        (len(unattributed), "unattributed", "qm journal log --kind unattributed"),
    ):
        if total > MOST_LISTED:
            notes.append(
                ReportItem(
                    key=_NOT_NEWS,
                    text=f"Only the last {MOST_LISTED} of {total} {what} are listed.",
                    next_step=command,
                )
            )
    return Swept(
        since=last.at if last else None,
        needs_you=sections["needs_you"],
        late=sections["late"],
        open=sections["open"],
        finished=[
            _item(overseer, assignment, f"closed {assignment.id}", observation.at) for assignment in reversed(finished)
        ],
        unattributed=[
            ReportItem(key=f"loose {seq}", agent=said.nick, text=one_line(body_of(said), 200), message=said.citation)
            for seq, said in unattributed[-MOST_LISTED:]
        ],
        unreachable=[_unreachable(**problem) for problem in observation.unreachable],
        notes=notes,
    )


def _with_goals(overseer: Overseer, report: Swept, after_seq: int) -> Swept:
    """Add a line for each goal, and leave out all but a few of its items in each section.

    Only a goal's end is news in itself. Its progress and its needs are news through their own items.
    """
    lines = [
        ReportItem(
            key=f"goal {goal['id']} {goal['state']}" if goal["state"] in goal_progress.ENDED else _NOT_NEWS,
            id=goal["id"],
            text=goal_progress.describe(goal),
            next_step=f"qm goal show {goal['id']}",
        )
        for goal in sorted(
            goal_progress.since(overseer, after_seq, goal_status.needs_by_goal(overseer)),
            key=lambda goal: (goal["state"] != "needs_owner", goal["state"] not in goal_progress.ENDED),
        )
    ]
    listed: dict[str, list[ReportItem]] = {section: [] for section in _GOAL_SECTIONS}
    unlisted, notes = defaultdict(list), list(report.notes)
    for section, words in _GOAL_SECTIONS.items():
        seen: Counter[str] = Counter()
        order = -1 if section == "finished" else 1  # The latest to finish are kept, and the oldest of the rest.
        for item in getattr(report, section)[::order]:
            if goal_id := goals.id_of_work(overseer.journal, item.id or ""):
                seen[goal_id] += 1
            if goal_id and seen[goal_id] > MOST_OF_A_GOAL:
                unlisted[section].append(item.key)
            else:
                listed[section].append(item)
        listed[section] = listed[section][::order]
        notes += [
            ReportItem(
                key=_NOT_NEWS,
                text=f"Not listed: {count - MOST_OF_A_GOAL:,} more of {id}, {words}.",
                next_step=f"qm goal show {id} --all",
            )
            for id, count in seen.items()
            if count > MOST_OF_A_GOAL
        ]
    return report.model_copy(update={**listed, "goals": lines, "unlisted": dict(unlisted), "notes": notes})


def _item(overseer: Overseer, assignment: Assignment, key: str, now: datetime, remark: str = "") -> ReportItem:
    return ReportItem(
        key=key,
        id=assignment.id,
        agent=assignment.party,
        text=status_text.standing(assignment, now, overseer.config.timezone) + remark,
        next_step=step.command if (step := status_text.next_step(assignment, now)) else None,
        message=assignment.closed.message.citation if assignment.closed else None,
    )


def _open_item(overseer: Overseer, observation: Observation, assignment: Assignment) -> tuple[str, ReportItem]:
    now, member = observation.at, overseer.roster.find(assignment.agent)
    remark = "" if observation.saw(assignment.room) else "; only on record, as its room could not be read"
    if assignment.hold and assignment.turn(now) == "owner":
        section, key = "needs_you", f"held {assignment.hold.seq}"
    elif assignment.state(now) == "unclaimed":
        section, key = "needs_you", f"held {assignment.clock_seq}"
    elif (
        assignment.state(now) in ("queued", "held")
        and member
        and member.launched
        and not overseer.runner_is_live(member)
    ):
        section, key, remark = (
            "needs_you",
            f"stranded {assignment.id}",
            f", and has no runner: `qm up` starts one{remark}",
        )
    elif (late_by := assignment.late_by(now)) is not None:
        section, key = "late", f"late {assignment.clock_seq} {assignment.past_due(now)}"
        remark = f"; {format_duration(late_by)} late{remark}"
    elif assignment.due_at and assignment.past_due(now):
        section, key = "late", f"due {assignment.id}"
        remark = f", {format_duration(now - assignment.due_at)} ago{remark}"
    else:
        forgotten = assignment.silence(now) > LONG_SILENCE and assignment.state(now) not in ("paused", "delegated")
        section, key = "open", f"long {assignment.clock_seq}" if forgotten else _NOT_NEWS
    return section, _item(overseer, assignment, key, now, remark)
