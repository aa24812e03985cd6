"""The page's journal views: filtering, searching, verifying, replaying to a time, and exporting."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Literal

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import parse_moment
from quartermaster.audit.event_text import timeline_row
from quartermaster.audit.export import export
from quartermaster.audit.verify import Verification, verify
from quartermaster.checkpoints import report
from quartermaster.journal.chain import Anchor
from quartermaster.journal.events import KINDS, Event
from quartermaster.ledger.search import find
from quartermaster.overseer import Overseer
from quartermaster.results import AssignmentsResult
from quartermaster.tools import assignments
from quartermaster.tools.arguments import Text, ToolArguments, validated
from quartermaster.web.proofs import CheckpointArguments, checkpoints_given

PAGE_EVENTS = 50
MAX_ROWS_AS_OF = 500
SHOWN_CHARACTERS = 500


class EventFilter(ToolArguments):
    words: Text = Field("", max_length=500)
    id: Text = ""
    kind: Text = ""
    actor: Text = ""
    before: int = Field(1 << 60, ge=1, le=1 << 60)


class EventArguments(ToolArguments):
    seq: int = Field(ge=1, le=1 << 60)


class VerifyArguments(CheckpointArguments):
    anchor: Text = ""


class AsOfArguments(ToolArguments):
    time: Text


class Export(ToolArguments):
    format: Literal["jsonl", "csv"] = "jsonl"


class EventRow(TypedDict):
    seq: int
    at: str
    id: str | None
    actor: str
    what: str
    message: str | None
    text: str
    characters_left_out: int


class EventPage(TypedDict):
    events: list[EventRow]
    older: bool
    total: int
    head: str
    kinds: list[str]


class Verdict(Verification):
    checkpoints_text: list[str]


class LedgerAsOf(AssignmentsResult):
    total_closed: int


def _row(event: Event, most: int | None = SHOWN_CHARACTERS) -> EventRow:
    step = timeline_row(event, whole=True)
    shown = step["text"][:most]
    return {
        "seq": event.seq,
        "at": event.at,
        "id": event.stream,
        "actor": event.actor,
        "what": step["what"],
        "message": step["message"],
        "text": shown,
        "characters_left_out": len(step["text"]) - len(shown),
    }


def events(overseer: Overseer, wanted: EventFilter) -> EventPage:
    """Return the newest page of matching events before the seq `before`. `total` counts all pages."""
    filters = wanted.model_dump(exclude={"words"})
    with overseer.journal.reading():
        found, total = find(overseer.journal, PAGE_EVENTS + 1, text=wanted.words.strip() or None, **filters)
        return {
            "events": [_row(event) for event in found[:PAGE_EVENTS]],
            "older": len(found) > PAGE_EVENTS,
            "total": total,
            "head": str(overseer.journal.head()),
            "kinds": sorted(KINDS),
        }


def whole_event(overseer: Overseer, wanted: EventArguments) -> EventRow:
    """Return one event without truncating its text."""
    with overseer.journal.reading():
        if wanted.seq > overseer.journal.head().seq:
            raise Refusal("unknown_id", f"The journal has no event {wanted.seq}.")
        return _row(overseer.journal.event_at(wanted.seq), None)


def verification(overseer: Overseer, given: VerifyArguments) -> Verdict:
    anchor = Anchor.parse(given.anchor) if given.anchor.strip() else None
    result = verify(overseer.journal, anchor, against=checkpoints_given(overseer, given))
    return {**result, "checkpoints_text": list(report.describe(result["checkpoints"])) if result["checkpoints"] else []}


def ledger_as_of(overseer: Overseer, given: AsOfArguments) -> LedgerAsOf:
    """List the assignments as they were recorded at a given time. The totals count those not listed too."""
    moment = parse_moment(given.time, overseer.now(), overseer.config.timezone, ahead=False)
    arguments = validated(assignments.Arguments, {"include_closed": True, "limit": MAX_ROWS_AS_OF})
    then = assignments.list_assignments(overseer, arguments, moment)
    total = len(then["open"]) + len(then["closed"]) + then["bound"]["rows_omitted"]
    return {**then, "total_closed": total - then["total_open"]}


def exported(overseer: Overseer, style: str) -> Iterator[str]:
    """Export the journal to a temporary file, and return an iterator of its chunks.

    Writing it out first means that a slow download keeps no transaction open, and that a failure is a refusal
    instead of half a file.
    """
    with ExitStack() as opened:
        copy = opened.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=overseer.home.run))
        export(overseer.journal, copy, style)
        copy.seek(0)
        still_open = opened.pop_all()

    def chunks() -> Iterator[str]:
        with still_open:
            yield from iter(lambda: copy.read(1 << 16), "")

    return chunks()
