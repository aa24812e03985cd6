"""The `assignments` tool given an id: one assignment with its whole result and thread, or a goal's steps, in pages."""

from collections.abc import Iterator
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import counted
from coop_substrate.formats.times import iso
from quartermaster.audit.event_text import timeline_row
from quartermaster.ingest.catch_up import Observation, catch_up_to_show
from quartermaster.ledger import deferred, goals
from quartermaster.ledger.acceptance import stand_in
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.rows import assignment_row
from quartermaster.ledger.status_text import result_of
from quartermaster.overseer import Overseer
from quartermaster.results import AssignmentsResult, ThreadEntry
from quartermaster.views.timeline import timeline

PAGE_CHARACTERS = 20_000
PAGE_STEPS = 100
_ENTRY_CHARACTERS = 150  # What an entry takes up besides its text.


def read(overseer: Overseer, id: str, page: int) -> AssignmentsResult:
    """Return one page of an assignment, a deferred request or a goal. Raises Refusal for an unknown id or page."""
    observation, id = catch_up_to_show(overseer), canonical_id(id)
    with overseer.ledger.reading():
        answer = _empty_answer(overseer, observation, id)
        if goals.is_id(id):
            _add_goal(overseer, answer, id, page)
        else:
            _add_assignment(overseer, answer, observation, id, page)
    return answer


def _empty_answer(overseer: Overseer, observation: Observation, id: str) -> AssignmentsResult:
    return {
        "ok": True,
        "checked_at": iso(observation.at),
        "total_open": overseer.ledger.open().total(),
        "overdue": [],
        "unreachable": observation.unreachable,
        "open": [],
        "closed": [],
        "waiting": [],
        "unattributed": [],
        "bound": {
            "complete": True,
            "events_read": 0,
            "events_unread": 0,
            "assignments_unseen": 0,
            "rows_omitted": 0,
            "unknown_kinds": [],
            "note": f"Only {id} is listed.",
        },
    }


def _add_goal(overseer: Overseer, answer: AssignmentsResult, id: str, page: int) -> None:
    from quartermaster.tools.owner.goals import goal_result  # A plain list starts sooner without the tick.

    goal = goal_result(overseer, id)
    _add_page(answer, id, page, -(-len(goal["steps"]) // PAGE_STEPS), f"{PAGE_STEPS} steps")
    steps = goal["steps"][(page - 1) * PAGE_STEPS : page * PAGE_STEPS]
    names = {step["name"] for step in steps}
    answer["goal"] = {name: value for name, value in goal.items() if name != "ok"} | {
        "steps": steps,
        "critical_path": [name for name in goal["critical_path"] if name in names],
    }


def _add_assignment(
    overseer: Overseer, answer: AssignmentsResult, observation: Observation, id: str, page: int
) -> None:
    ledger, result = overseer.ledger, None
    if waiting := deferred.find(ledger, id):
        answer["waiting"] = [waiting.row()]
        rows = [timeline_row(event, whole=True) for event in ledger.events_of(id)]
    else:
        work = ledger.get(id)
        row = assignment_row(overseer, work, observation.at, observed=observation.saw(work.room))
        (answer["closed"] if work.closed else answer["open"]).append(row)
        answer["overdue"] = [id] if row["overdue"] else []
        rows, result = timeline(overseer, work, whole=True), result_of(work) if work.closed else None
        if (latest := stand_in(ledger, id)) != id:
            answer["bound"]["note"] += f" It has been replaced by a new attempt, {latest}."
    answer["bound"]["events_read"] = len(rows)
    pieces = list(_pieces([result or "", *(row["text"] for row in rows)]))
    _add_page(answer, id, page, pieces[-1][0], f"{PAGE_CHARACTERS:,} characters")
    here = {index: (start, text) for number, index, start, text in pieces if number == page}
    answer["result"] = here[0][1] if result is not None and 0 in here else None
    answer["thread"] = [_entry(rows[index - 1], *piece) for index, piece in here.items() if index]


def _pieces(texts: list[str]) -> Iterator[tuple[int, int, int, str]]:
    """Cut texts to fill pages. Yield each piece after its page's number, its text's index and where it starts."""
    page, room = 1, PAGE_CHARACTERS
    for index, text in enumerate(texts):
        start = 0
        while True:
            if room <= _ENTRY_CHARACTERS:
                page, room = page + 1, PAGE_CHARACTERS
            piece = text[start : start + room - _ENTRY_CHARACTERS]
            yield page, index, start, piece
            start, room = start + len(piece), room - _ENTRY_CHARACTERS - len(piece)
            if start == len(text):
                break


def _entry(row: dict[str, Any], start: int, text: str) -> ThreadEntry:
    return {"at": row["at"], "what": row["what"], "message": row["message"], "text": text, "continued": start > 0}


def _add_page(answer: AssignmentsResult, id: str, number: int, count: int, size: str) -> None:
    if number > count:
        raise Refusal("bad_argument", f"{id} has {counted(count, 'page')}, so there is no page {number}.")
    following = {"id": id, "page": number + 1} if number < count else None
    answer["page"] = {"number": number, "of": count, "size": size, "next": following}
    if count > 1:
        answer["bound"]["complete"] = False
        answer["bound"]["note"] += f" This is page {number} of {count}, each of up to {size}."
        answer["bound"]["note"] += f" For the next, ask again with page {number + 1}." if following else ""


def describe(answer: AssignmentsResult) -> list[str]:
    """Word what an answer for one id has besides its row. Empty for a list."""
    lines = []
    if goal := answer.get("goal"):
        lines.append(f'{goal["id"]} "{goal["title"]}": {goal["state"].replace("_", " ")}')
        lines += [f"{step['id'] or '-'} {step['name']}: {step['state'].replace('_', ' ')}" for step in goal["steps"]]
    lines += [f"Result: {answer['result']}"] if answer.get("result") else []
    for entry in answer.get("thread", ()):
        lines.append(f"{entry['at']} {entry['what']}{' (continued)' * entry['continued']}")
        lines += [f"  | {line}" for line in entry["text"].splitlines()]
    return lines
